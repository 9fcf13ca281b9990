// Package table draws rows under sortable headings, and only those in sight.
package table

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// Luxury is the least Spare of a column that gives way to an ample last one.
const Luxury = 20

// Column describes one column of rows of type R.
type Column[R any] struct {
	Title string
	// Width is the least that the column needs. A last one of text takes what is left.
	Width int
	// Ample is what the last column gets before any Luxury column is shown.
	Ample int
	Right bool
	// Spare ranks the columns to leave out where room is short: the highest goes
	// first, and 0 never does.
	Spare int
	Cell  func(row R, width int) canvas.Line
	// Compare orders rows from low to high, and is nil where there is no order.
	Compare func(a, b R) int
	// Descending puts the highest first unless the user inverts the order.
	Descending bool
}

// Table is a list's columns, order and selection.
type Table[R any] struct {
	Cursor
	Columns []Column[R]
	// SortBy is the title of the column that orders the rows.
	SortBy   string
	Inverted bool
	// Dim, if set, picks the rows to draw muted.
	Dim func(R) bool

	area   canvas.Rect
	shown  []Column[R]
	roomy  bool
	unused int // columns to the right of a last column of figures
}

const margin, roomyWidth = 1, 110

// gap is the room before a shown column: more where a figure and a text would meet,
// and between texts on a wide screen.
func (t *Table[R]) gap(column int) int {
	if column > 0 && !t.shown[column].Right && (t.shown[column-1].Right || t.roomy) {
		return 2
	}
	return 1
}

func (t *Table[R]) sortColumn() (Column[R], bool) {
	index := slices.IndexFunc(t.Columns, func(c Column[R]) bool { return c.Title == t.SortBy && c.Compare != nil })
	if index < 0 {
		return Column[R]{}, false
	}
	return t.Columns[index], true
}

// Sort puts rows in the chosen order. Equal rows keep theirs.
func (t *Table[R]) Sort(rows []R) {
	column, found := t.sortColumn()
	switch {
	case !found:
	case column.Descending != t.Inverted:
		slices.SortStableFunc(rows, func(a, b R) int { return column.Compare(b, a) })
	default:
		slices.SortStableFunc(rows, column.Compare)
	}
}

// NextSort sorts by the next (1) or the previous (-1) column in sight.
func (t *Table[R]) NextSort(direction int) {
	var titles []string
	for _, column := range t.shown {
		if column.Compare != nil {
			titles = append(titles, column.Title)
		}
	}
	if len(titles) > 0 {
		t.SortBy = titles[(max(slices.Index(titles, t.SortBy), 0)+direction+len(titles))%len(titles)]
		t.Inverted = false
	}
}

// Invert reverses the order.
func (t *Table[R]) Invert() { t.Inverted = !t.Inverted }

// Hit is what a click did.
type Hit uint8

// The hits.
const (
	Missed Hit = iota
	Sorted
	Selected
)

// Click sorts by the heading or selects the row at a cell.
func (t *Table[R]) Click(x, y int) Hit {
	if !t.area.Contains(x, y) {
		return Missed
	}
	if y > t.area.Y {
		row := t.Top + y - t.area.Y - 1
		if row >= t.Rows {
			return Missed
		}
		t.Row = row
		return Selected
	}
	end := t.area.X
	for i, column := range t.shown {
		if end += t.gap(i) + column.Width; x >= end {
			continue
		}
		if column.Compare == nil {
			break
		}
		t.SortBy, t.Inverted = column.Title, column.Title == t.SortBy && !t.Inverted
		return Sorted
	}
	return Missed
}

// Layout chooses the columns that fit in a width.
func (t *Table[R]) Layout(width int) {
	t.shown, t.roomy = slices.Clone(t.Columns), width >= roomyWidth
	for {
		need, sparest := margin, -1
		for i, column := range t.shown {
			need += t.gap(i) + column.Width
			if column.Spare > 0 && column.Title != t.SortBy && (sparest < 0 || column.Spare > t.shown[sparest].Spare) {
				sparest = i
			}
		}
		last := &t.shown[len(t.shown)-1]
		if sparest < 0 || need+max(last.Ample-last.Width, 0) <= width || need <= width && t.shown[sparest].Spare < Luxury {
			if t.unused = 0; last.Right && need < width {
				t.unused = width - need
			} else {
				last.Width = max(last.Width+width-need, 0)
			}
			return
		}
		t.shown = slices.Delete(t.shown, sparest, sparest+1)
	}
}

// Heading returns the titles of the columns that Layout chose.
func (t *Table[R]) Heading() canvas.Line {
	band := canvas.Style{Fg: canvas.OnBand, Bg: canvas.Band}
	line := canvas.Line{}
	for i, column := range t.shown {
		title := canvas.Span{Text: column.Title, Style: band}
		if column.Title == t.SortBy && column.Compare != nil {
			arrow := "▲"
			if column.Descending != t.Inverted {
				arrow = "▼"
			}
			title = canvas.Span{Text: column.Title + arrow, Style: canvas.Style{Fg: canvas.OnBand, Bg: canvas.Highlight, Bold: true}}
		}
		line = append(append(line, canvas.Spaces(t.gap(i))), column.align(canvas.Line{title})...)
	}
	line = append(line, canvas.Spaces(t.unused+margin))
	for i := range line {
		if line[i].Style.Bg == canvas.Default {
			line[i].Style = band
		}
	}
	return line
}

// Line returns a row in the columns that Layout chose.
func (t *Table[R]) Line(row R) canvas.Line {
	var line canvas.Line
	for i, column := range t.shown {
		line = append(append(line, canvas.Spaces(t.gap(i))), column.align(column.Cell(row, column.Width))...)
	}
	if t.Dim != nil && t.Dim(row) {
		return line.Restyle(canvas.Style{Fg: canvas.Muted})
	}
	return line
}

func (c Column[R]) align(line canvas.Line) canvas.Line {
	if c.Right {
		return line.Right(c.Width)
	}
	return line.Left(c.Width)
}

// Draw shows the heading and the rows in sight, out of count. A row that is not
// at hand stays blank.
func (t *Table[R]) Draw(c *canvas.Canvas, area canvas.Rect, count int, at func(index int) (R, bool)) {
	t.area = area
	t.Layout(area.Width)
	c.Lines(area.CutTop(1), t.Heading())
	t.Fit(count, area.Height)
	for index := t.Top; index < min(t.Top+area.Height, count); index++ {
		var line canvas.Line
		if row, found := at(index); found {
			line = t.Line(row)
		}
		if index == t.Row {
			line = line.Left(area.Width).Restyle(canvas.Style{Fg: canvas.OnBand, Bg: canvas.Highlight})
		}
		c.Put(area.X, area.Y+index-t.Top, area.Width, line)
	}
	Scrollbar(c, area, t.Top, count)
}

// DrawAll is Draw for rows that are all at hand.
func (t *Table[R]) DrawAll(c *canvas.Canvas, area canvas.Rect, rows []R) {
	t.Draw(c, area, len(rows), func(index int) (R, bool) { return rows[index], true })
}

// Scrollbar shows in an area's last column which part of count rows it holds.
func Scrollbar(c *canvas.Canvas, area canvas.Rect, top, count int) {
	if count <= area.Height || area.Height == 0 {
		return
	}
	size := max(area.Height*area.Height/count, 1)
	start := (area.Height - size) * top / (count - area.Height)
	for y := range area.Height {
		glyph, color := "│", canvas.Muted
		if y >= start && y < start+size {
			glyph, color = "┃", canvas.Accent
		}
		c.Set(area.X+area.Width-1, area.Y+y, glyph, canvas.Style{Fg: color})
	}
}
