package pages

import (
	"cmp"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// stackPane lies below a list, and explains its selected row. Opened, it takes
// most of the page and the keys that move.
type stackPane struct {
	opened bool
	scroller
}

func (p *stackPane) toggleStack() { p.opened, p.top = !p.opened, 0 }

func (p *stackPane) route(m motion, list *table.Cursor) {
	if p.opened {
		p.move(m)
	} else {
		m.apply(list)
	}
}

// cut takes the pane's rows from a page whose list has the given number of rows.
func (p *stackPane) cut(page *canvas.Rect, rows int) canvas.Rect {
	if p.opened {
		return page.CutBottom(page.Height - 2)
	}
	return page.CutBottom(max(page.Height*2/5, page.Height-max(rows, 1)-2))
}

func (p *stackPane) draw(c *canvas.Canvas, area canvas.Rect, title canvas.Line, write func(*document)) {
	c.Rule(area.CutTop(1), title)
	d := document{width: area.Width - 2}
	write(&d)
	p.show(c, area, d.lines)
}

// writeStack lists frames from the innermost. Until the pane is opened, libraries' frames are folded.
func (p *stackPane) writeStack(d *document, stack events.Stack, own events.Frame) {
	for _, run := range words.Fold(stack, own) {
		if run.Folded && !p.opened {
			d.lines = append(d.lines, muted("  … "+words.Count(len(run.Frames), "frame")+" in "+run.Libraries()))
			continue
		}
		for _, frame := range run.Frames {
			d.lines = append(d.lines, stackRow(frame, frame == own, p.opened, d.width)...)
		}
	}
	switch {
	case len(stack.Frames) == 0:
		d.paragraph(2, canvas.Muted.Span("  "+cmp.Or(stack.Note, "no stack was taken")))
	case stack.Truncated || stack.Note != "":
		d.paragraph(2, canvas.Muted.Span("  … "+cmp.Or(stack.Note, "outer frames are missing")))
	}
}

// stackRow is brief, unless it must show the whole of a frame.
func stackRow(frame events.Frame, own, whole bool, width int) []canvas.Line {
	line := append(canvas.Line{canvas.Spaces(2)}, frameLine(frame, width-2)...)
	if whole {
		line = canvas.Line{canvas.Spaces(2), canvas.Plain(frameFunction(frame)), canvas.Muted.Span(" " + framePlace(frame, true))}
	}
	if quote := strings.TrimSpace(frame.Text); quote != "" {
		line = append(line, canvas.Accent.Span("  "+quote))
	}
	if own {
		line[0], line[1].Style = canvas.Accent.Bold("► "), canvas.Style{Bold: true}
	}
	if whole {
		return line.Wrap(width, 6)
	}
	return []canvas.Line{line}
}
