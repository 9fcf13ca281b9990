// Package canvas is a grid of styled text that sends a terminal only the cells
// that changed.
package canvas

import (
	"strings"
	"unicode/utf8"

	"github.com/gdamore/tcell/v2"
)

// Rect is an area of a canvas.
type Rect struct{ X, Y, Width, Height int }

// Contains reports whether a cell lies in the area.
func (r Rect) Contains(x, y int) bool {
	return x >= r.X && x < r.X+r.Width && y >= r.Y && y < r.Y+r.Height
}

// CutTop removes up to n rows from the top of the area and returns them.
func (r *Rect) CutTop(n int) Rect {
	n = max(0, min(n, r.Height))
	r.Y, r.Height = r.Y+n, r.Height-n
	return Rect{r.X, r.Y - n, r.Width, n}
}

// CutBottom removes up to n rows from the bottom of the area and returns them.
func (r *Rect) CutBottom(n int) Rect {
	n = max(0, min(n, r.Height))
	r.Height -= n
	return Rect{r.X, r.Y + r.Height, r.Width, n}
}

// Inset returns the area less a column on each side.
func (r Rect) Inset() Rect { return Rect{r.X + 1, r.Y, max(r.Width-2, 0), r.Height} }

// cell has no glyph where it is blank or is the right half of a wide one.
type cell struct {
	glyph string
	style Style
}

// Canvas is the next picture, and a memory of the one that the terminal shows.
type Canvas struct {
	Theme         Theme
	width, height int
	cells, shown  []cell
}

// Reset blanks the canvas at a size, and returns its area.
func (c *Canvas) Reset(width, height int) Rect {
	if width != c.width || height != c.height {
		c.width, c.height = width, height
		c.cells, c.shown = make([]cell, width*height), nil
	}
	clear(c.cells)
	return Rect{Width: width, Height: height}
}

// Set writes one glyph, which is one column wide.
func (c *Canvas) Set(x, y int, glyph string, style Style) {
	if x >= 0 && x < c.width && y >= 0 && y < c.height {
		c.cells[y*c.width+x] = cell{glyph, style}
	}
}

// Put writes a line from a cell onwards, cut to width columns.
func (c *Canvas) Put(x, y, width int, line Line) {
	for _, span := range line.Clip(min(width, c.width-x)) {
		for glyph, columns := range glyphs(span.Text) {
			c.Set(x, y, glyph, span.Style)
			if columns == 2 {
				c.Set(x+1, y, "", span.Style)
				if c.Theme.ASCII {
					c.Set(x+1, y, "?", span.Style)
				}
			}
			x += columns
		}
	}
}

// Lines writes as many lines as fit in an area.
func (c *Canvas) Lines(area Rect, lines ...Line) {
	for i, line := range lines[:min(len(lines), area.Height)] {
		c.Put(area.X, area.Y+i, area.Width, line)
	}
}

// Rule draws a line across the first row of an area, with a title if there is one.
func (c *Canvas) Rule(area Rect, title Line) {
	if area.Height == 0 {
		return
	}
	for x := range area.Width {
		c.Set(area.X+x, area.Y, "─", Style{Fg: Muted})
	}
	if len(title) > 0 {
		padded := append(append(Line{Plain(" ")}, title.Clip(area.Width-4)...), Plain(" "))
		c.Put(area.X+1, area.Y, area.Width-2, padded)
	}
}

// Flush gives the screen the cells that differ from the last flush.
func (c *Canvas) Flush(screen tcell.Screen) {
	everything := c.shown == nil
	if everything {
		c.shown = make([]cell, len(c.cells))
	}
	for i, next := range c.cells {
		if !everything && next == c.shown[i] {
			continue
		}
		c.shown[i] = next
		screen.Put(i%c.width, i/c.width, c.Theme.glyph(next.glyph), c.Theme.style(next.style))
	}
}

// Each stand-in takes one column, like its original, so that layouts hold.
var standIns = func() map[rune]string {
	const pairs = "■#█#▇#▆=▅=▄-▃-▂_▁_▒:░:·.─-━=│|┃#┤|┼+└`├|┬+┊:●o▼v▲^▸+▾-►>‖=≥>←<→>↑^↓v›>–-—-−-…~×x“\"”\"’'µu° "
	runes := []rune(pairs)
	table := make(map[rune]string, len(runes)/2)
	for i := 0; i < len(runes); i += 2 {
		table[runes[i]] = string(runes[i+1])
	}
	return table
}()

func (t Theme) glyph(glyph string) string {
	if glyph == "" {
		return " "
	}
	if !t.ASCII {
		return glyph
	}
	first, _ := utf8.DecodeRuneInString(glyph)
	if first < utf8.RuneSelf {
		return glyph[:1]
	}
	if standIn, known := standIns[first]; known {
		return standIn
	}
	return "?"
}

// Text returns a line as this theme can show it, without styles.
func (t Theme) Text(line Line) string {
	var text strings.Builder
	for glyph, width := range glyphs(line.String()) {
		if glyph = t.glyph(glyph); t.ASCII {
			glyph = strings.Repeat(glyph, width)
		}
		text.WriteString(glyph)
	}
	return text.String()
}
