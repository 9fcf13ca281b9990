package pages

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// ranking lists the findings of all processes together, the most important first.
type ranking struct {
	app   *App
	table table.Table[snapshot.Finding]
	rows  []snapshot.Finding
}

func (*ranking) title() string { return "findings" }

// want asks for every site only while this page is in view, since that costs the ledger most.
func (r *ranking) want(request *Request) {
	if r.app.page() == r {
		request.Query = snapshot.Query{AllSites: true, Since: request.Query.Since, SitesOf: r.selected().Process}
	}
}

func (r *ranking) move(m motion) { m.apply(&r.table.Cursor) }

func (r *ranking) click(x, y int) bool { return r.table.Click(x, y) == table.Selected }

func (r *ranking) selected() snapshot.Finding {
	if r.table.Row < len(r.rows) {
		return r.rows[r.table.Row]
	}
	return snapshot.Finding{}
}

func (r *ranking) opens() string {
	if r.app.process(r.selected().Process) == nil {
		return ""
	}
	return "process"
}

func (r *ranking) open() { r.app.push(newProcessPage(r.app, r.app.process(r.selected().Process))) }

// adopt keeps the selection on its finding.
func (r *ranking) adopt() {
	previous := r.selected()
	r.rows = slices.DeleteFunc(slices.Clone(r.app.snapshot().Findings), func(f snapshot.Finding) bool {
		return f.Process != 0 && r.app.process(f.Process) == nil
	})
	same := func(f snapshot.Finding) bool {
		return f.Kind == previous.Kind && f.Process == previous.Process && f.Site == previous.Site
	}
	if index := slices.IndexFunc(r.rows, same); index >= 0 && !same(r.selected()) {
		r.table.Row = index
	}
}

func (r *ranking) draw(c *canvas.Canvas, area canvas.Rect) {
	known := r.app.data.Request.Query.AllSites || r.app.data.Request.Frozen
	if known {
		r.adopt()
	}
	pane := area.CutBottom(max(area.Height/2, area.Height-max(len(r.rows), 1)-2))
	r.table.Columns = r.columns()
	r.table.DrawAll(c, area, r.rows)
	c.Rule(pane.CutTop(1), muted(words.Count(len(r.rows), "finding")))
	d := document{width: pane.Width - 2}
	if f := r.selected(); f.Kind != "" {
		d.paragraph(2, findingLine(f)...)
		d.gap()
		d.lines = append(d.lines, breakdownLines("Held then", f.Held, r.app.snapshot().Certainty, d.width, pane.Height-len(d.lines))...)
	} else if known {
		d.paragraph(0, canvas.Muted.Span("No memory was seen to be held."))
	}
	c.Lines(pane.Inset(), d.lines...)
}

func (r *ranking) columns() []table.Column[snapshot.Finding] {
	type finding = snapshot.Finding
	return []table.Column[finding]{
		{Title: "KIND", Width: 15, Cell: func(f finding, _ int) canvas.Line {
			return canvas.Line{findingColor(f).Span(strings.ReplaceAll(f.Kind, "_", " "))}
		}},
		{Title: "SIZE", Width: figureWidth, Right: true, Cell: func(f finding, _ int) canvas.Line {
			certainty := r.app.snapshot().Certainty
			if p := r.app.process(f.Process); p != nil && f.Kind != snapshot.FindingPeak {
				certainty = p.Certainty
			}
			if f.Bytes == 0 {
				return none
			}
			return figure{f.Bytes, true, certainty}.size()
		}},
		{Title: "PID", Width: 7, Right: true, Cell: func(f finding, _ int) canvas.Line {
			if p := r.app.process(f.Process); p != nil {
				return text(strconv.Itoa(p.PID))
			}
			return none
		}},
		{Title: "FINDING", Width: 10, Cell: func(f finding, _ int) canvas.Line { return text(f.Summary) }},
	}
}
