package pages

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// history shows the calls made on one object.
type history struct {
	app     *App
	process events.ProcessID
	// known is the last that was seen of the object, and stays once it is gone.
	known snapshot.History
	gone  bool
	table table.Table[snapshot.Step]
	stackPane
}

func (h *history) title() string {
	return fmt.Sprintf("%s %#x", h.known.Object.Type, h.known.Object.Handle)
}

func (h *history) want(r *Request) { r.Objects, r.History = snapshot.ObjectQuery{}, h.known.Object.ID }

func (h *history) move(m motion) { h.route(m, &h.table.Cursor) }

func (h *history) click(x, y int) bool { return h.table.Click(x, y) == table.Selected }

func (h *history) draw(c *canvas.Canvas, area canvas.Rect) {
	p := h.app.process(h.process)
	if p == nil {
		h.app.drawAbsence(c, area)
		return
	}
	if data := h.app.data; data.Request.History == h.known.Object.ID {
		if h.gone = data.History == nil; !h.gone {
			h.known = *data.History
		}
	}
	drawWrapped(c, &area, h.verdict(p))
	steps := h.known.Steps
	pane := h.cut(&area, len(steps))
	h.table.Columns = stepColumns(steps)
	h.table.DrawAll(c, area, steps)
	census := words.Count(len(steps), "call")
	if h.known.Skipped > 0 {
		census += fmt.Sprintf("; %d after the first are left out", h.known.Skipped)
	}
	h.stackPane.draw(c, pane, muted(census), func(d *document) {
		if h.table.Row < len(steps) {
			step := steps[h.table.Row]
			d.paragraph(0, canvas.Accent.Bold(step.Call))
			h.writeStack(d, step.Stack, step.Origin)
		}
	})
}

// verdict says why the object is still there.
func (h *history) verdict(p *snapshot.Process) canvas.Line {
	if h.gone {
		return bullet(canvas.Good, canvas.Plain("This object is no longer live. This is the last that was seen of it."))
	}
	object := h.known.Object
	what := "Made "
	if object.Kind != events.KindNone {
		what = fmt.Sprintf("%s (%d bytes) of %s memory, made ", units.Bytes(object.Size), object.Size, object.Kind)
	}
	if object.Pool != "" {
		what = fmt.Sprintf("%s (%d bytes) in %s's pool, made ", units.Bytes(object.Size), object.Size, words.Pool(object.Pool))
	}
	age := clock(h.app.lastMoment(p) - object.Created)
	if p.Exited {
		what += age + " before the exit. "
	} else {
		what += age + " ago. "
	}
	references, children := words.Count(uint64(object.References), "reference"), words.Count(uint64(object.Children), "live child object")
	why := references + " left."
	switch {
	case object.Tier == snapshot.TierInside:
		why = "The program still refers to it."
	case object.References == 0:
		why = "Released, but held by " + children + "."
	case object.Children > 0:
		why = references + " and " + children + " left."
	}
	return bullet(canvas.Accent, canvas.Plain(what), canvas.Bold(why))
}

var stepNames = map[events.Op]canvas.Span{
	events.OpCreate:      canvas.Accent.Span("made"),
	events.OpRetain:      canvas.Warning.Span("retained"),
	events.OpRelease:     canvas.Good.Span("released"),
	events.OpUndoRelease: canvas.Danger.Span("failed"),
}

func stepColumns(steps []snapshot.Step) []table.Column[snapshot.Step] {
	type step = snapshot.Step
	timeWidth, callWidth := len("TIME"), len("CALL")
	for _, s := range steps {
		timeWidth, callWidth = max(timeWidth, len(preciseClock(s.Time))), max(callWidth, min(canvas.Width(s.Call), 28))
	}
	return []table.Column[step]{
		{Title: "TIME", Width: timeWidth, Right: true, Cell: func(s step, _ int) canvas.Line { return text(preciseClock(s.Time)) }},
		{Title: "STEP", Width: 8, Cell: func(s step, _ int) canvas.Line { return canvas.Line{stepNames[s.Op]} }},
		{Title: "REFS", Width: 5, Right: true, Cell: func(s step, _ int) canvas.Line { return text(count(uint64(s.References))) }},
		{Title: "CALL", Width: callWidth, Spare: 1, Cell: func(s step, _ int) canvas.Line { return text(s.Call) }},
		{Title: "WHERE", Width: 20, Cell: func(s step, width int) canvas.Line { return where(s.Origin, s.Stack, width) }},
	}
}
