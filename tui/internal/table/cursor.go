package table

// Cursor is a selected row, and the window of rows that keeps it in sight.
type Cursor struct {
	Row, Top int
	// Rows and Height are those of the last drawing.
	Rows, Height int
}

// Move moves the selection by some rows, stopping at the ends.
func (c *Cursor) Move(by int) {
	c.Row += by
	c.Fit(c.Rows, c.Height)
}

// Scroll moves the window and the selection with it.
func (c *Cursor) Scroll(by int) {
	c.Top += by
	c.Move(by)
}

// Fit adapts the cursor to a number of rows and the height of their window.
func (c *Cursor) Fit(rows, height int) {
	c.Rows, c.Height = rows, height
	c.Row = max(min(c.Row, rows-1), 0)
	c.Top = max(min(c.Top, c.Row, rows-height), c.Row-max(height, 1)+1, 0)
}
