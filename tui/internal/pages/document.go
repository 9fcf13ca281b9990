package pages

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// scroller shows a part of a long text.
type scroller struct{ top, height int }

func (s *scroller) move(m motion) { s.top += m.distance(s.height) }

// show takes lines made for the area's width less two.
func (s *scroller) show(c *canvas.Canvas, area canvas.Rect, lines []canvas.Line) {
	s.height, s.top = area.Height, max(min(s.top, len(lines)-area.Height), 0)
	c.Lines(area.Inset(), lines[s.top:]...)
	table.Scrollbar(c, area, s.top, len(lines))
}

// document gathers paragraphs and small tables at one width.
type document struct {
	width int
	lines []canvas.Line
}

// gap separates what follows from what came before, if anything did.
func (d *document) gap() {
	if len(d.lines) > 0 {
		d.lines = append(d.lines, nil)
	}
}

func (d *document) heading(title string) {
	d.gap()
	d.lines = append(d.lines, canvas.Line{canvas.Accent.Bold(title)})
}

// paragraph indents the rows after its first.
func (d *document) paragraph(indent int, spans ...canvas.Span) {
	d.lines = append(d.lines, canvas.Line(spans).Wrap(d.width, indent)...)
}

// field writes a value beside its name, unless it is empty.
func (d *document) field(name string, nameWidth int, value ...canvas.Span) {
	if canvas.Line(value).Width() > 0 {
		d.paragraph(nameWidth, append(muted(name).Left(nameWidth), value...)...)
	}
}

// grid writes rows of figures under titles. The first column, of names, gives way.
func (d *document) grid(titles []string, rows [][]canvas.Line) {
	heading := []canvas.Line{{canvas.Accent.Bold(titles[0])}}
	for _, title := range titles[1:] {
		heading = append(heading, muted(title))
	}
	rows = slices.Insert(rows, 0, heading)
	widths := make([]int, len(titles))
	room := d.width
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], row[i].Width())
		}
		if i > 0 {
			widths[i] += 2
			room -= widths[i]
		}
	}
	d.gap()
	for _, row := range rows {
		line := row[0].Left(max(min(max(widths[0], 18), room), 10))
		for i := 1; i < len(row); i++ {
			line = append(line, row[i].Right(widths[i])...)
		}
		d.lines = append(d.lines, line)
	}
}

// twoColumnWidth is the least width at which two documents stand side by side.
const twoColumnWidth = 150

// columns lets two writers fill one column in turn or, where there is room, one each.
func columns(width int, first, second func(*document)) []canvas.Line {
	if width < twoColumnWidth {
		whole := document{width: width}
		first(&whole)
		second(&whole)
		return whole.lines
	}
	const gutter = 4
	left := document{width: (width - gutter) / 2}
	right := left
	first(&left)
	second(&right)
	lines := make([]canvas.Line, max(len(left.lines), len(right.lines)))
	copy(lines, left.lines)
	for i, line := range right.lines {
		lines[i] = append(lines[i].Left(left.width+gutter), line...)
	}
	return lines
}
