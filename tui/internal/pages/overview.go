package pages

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/chart"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// overview is the first page: devices, history and processes.
type overview struct {
	app      *App
	table    table.Table[*holder]
	rows     []*holder
	match    filter
	grouping grouping
	tree     bool

	hideExited bool
	chosen     events.ProcessID // to be selected at the next drawing
}

func newOverview(a *App) *overview {
	return &overview{app: a, table: table.Table[*holder]{SortBy: heldTitle, Dim: (*holder).exited}}
}

func (*overview) title() string { return "processes" }

func (o *overview) order() order { return &o.table }

func (o *overview) filter() *filter { return &o.match }

func (o *overview) move(m motion) { m.apply(&o.table.Cursor) }

func (o *overview) click(x, y int) bool { return o.table.Click(x, y) == table.Selected }

func (o *overview) toggleTree() { o.tree, o.grouping = !o.tree, ungrouped }

func (o *overview) nextGrouping() { o.tree, o.grouping = false, (o.grouping+1)%groupings }

func (o *overview) selected() *holder {
	if o.table.Row < len(o.rows) {
		return o.rows[o.table.Row]
	}
	return nil
}

func (o *overview) selectedProcess() *snapshot.Process {
	if row := o.selected(); row != nil {
		return row.process
	}
	return nil
}

func (o *overview) opens() string {
	if o.selectedProcess() == nil {
		return ""
	}
	return "details"
}

func (o *overview) open() {
	o.app.push(newProcessPage(o.app, o.selectedProcess()))
}

func (o *overview) want(r *Request) {
	r.Query.Timelines, r.Query.TimelinesOf = true, []events.ProcessID{}
	for _, row := range o.rows[min(o.table.Top, len(o.rows)):min(o.table.Top+o.table.Height, len(o.rows))] {
		if row.process != nil {
			r.Query.TimelinesOf = append(r.Query.TimelinesOf, row.process.ID)
		}
	}
	if p := o.selectedProcess(); p != nil {
		r.Query.SitesOf = p.ID
	}
}

// arrange makes the rows anew. The selection stays on its process. Until the user does something,
// it rests on the process that has just run out of memory, or else on the first row.
func (o *overview) arrange(width int) {
	previous := o.selected()
	o.table.Columns = o.columns(width)
	if !slices.ContainsFunc(o.table.Columns, func(c table.Column[*holder]) bool { return c.Title == o.table.SortBy }) {
		o.table.SortBy, o.table.Inverted = heldTitle, false
		if o.app.driversOnly() {
			o.table.SortBy = driverTitle
		}
	}
	o.rows = o.holders()
	if o.chosen != 0 {
		previous, o.chosen = &holder{process: &snapshot.Process{ID: o.chosen}}, 0
	}
	if !o.app.touched {
		o.table.Row = max(0, slices.IndexFunc(o.rows, func(row *holder) bool {
			return o.app.hasFreshAlarm() && row.process == o.app.alarms[0].process
		}))
	}
	if previous == nil || !o.app.touched {
		return
	}
	index := slices.IndexFunc(o.rows, func(row *holder) bool { return row.id() == previous.id() && row.group == previous.group })
	if index < 0 && previous.process != nil {
		index = slices.IndexFunc(o.rows, func(row *holder) bool { return row.id() == previous.id() })
	}
	if index >= 0 {
		o.table.Row = index
	}
}

func (o *overview) draw(c *canvas.Canvas, area canvas.Rect) {
	s := o.app.snapshot()
	o.arrange(area.Width)
	o.table.Fit(len(o.rows), max(o.table.Height, 1))
	height := area.Height
	if advice := o.app.setting.Advice; advice != "" {
		drawWrapped(c, &area, canvas.Line{canvas.Warning.Span(advice)})
	}
	devices := deviceLines(gauges(s, c.Theme), area.Width-2, max(height/5, 1))
	c.Lines(area.CutTop(len(devices)).Inset(), devices...)
	if len(o.app.listed) == 0 {
		o.drawEmpty(c, area)
		return
	}

	graphHeight, summaryHeight := o.shareOut(area.Height, height)
	if graphHeight >= 2+chart.Frame {
		o.graph().Draw(c, area.CutTop(graphHeight).Inset())
	}
	summary := area.CutBottom(summaryHeight)
	o.table.DrawAll(c, area, o.rows)
	c.Rule(summary.CutTop(1), o.census())
	c.Lines(summary.Inset(), o.summary(summary.Width-2, summary.Height)...)
}

// shareOut gives the rows that the table can spare first to the summary, which has the answer, and then to the graph.
// It does not look at the selection, so that nothing jumps while that moves.
func (o *overview) shareOut(rows, pageHeight int) (graph, summary int) {
	graph, summary = pageHeight/5+1, 1+min(pageHeight/7, 4)
	spare := max(rows-graph-summary-len(o.rows)-2, 0)
	if !o.app.driversOnly() {
		more := min(spare, max(pageHeight/3, 10)-summary)
		summary, spare = summary+more, spare-more
	}
	return min(graph+spare, pageHeight/3+1, 16), summary
}

func (o *overview) graph() chart.Graph {
	s := o.app.snapshot()
	graph := o.app.graph()
	peak := figure{s.Memory.Peak, true, s.Certainty}.span(size).Text
	graph.Back = chart.Series{Name: "all traced, peak " + peak, Timeline: s.Timeline}
	if o.app.driversOnly() {
		graph.Back = chart.Series{}
	}
	switch row := o.selected(); {
	case row == nil:
	case row.process != nil && !row.process.Traced:
		name := processTitle(row.process) + ", by the driver"
		graph.Front = chart.Series{Name: name, Timeline: untilExit(row.process, row.process.DriverTimeline)}
	case row.process != nil && inUseTimeline(row.process) != nil:
		graph.Front = chart.Series{
			Name: "in use by " + processTitle(row.process), Timeline: untilExit(row.process, inUseTimeline(row.process)),
		}
	case row.process != nil:
		graph.Front = chart.Series{Name: processTitle(row.process), Timeline: heldTimeline(row.process)}
	case o.grouping == byDevice:
		if device := findDevice(s, row.group); device != nil {
			graph.Front = chart.Series{Name: row.label, Timeline: device.Timeline}
		}
	}
	return graph
}

func (a *App) graph() chart.Graph {
	s := a.snapshot()
	graph := chart.Graph{Now: s.Now, Span: a.graphSpan(), Mark: a.mark}
	for _, device := range s.Devices {
		if device.TotalBytes == 0 && device.Memory.Peak > 0 {
			graph.Capacity = 0
			break
		}
		graph.Capacity += device.TotalBytes
	}
	// What is held for good, as managed memory can be, stays on the scale.
	if s.Memory.Outstanding > graph.Capacity {
		graph.Capacity = 0
	}
	return graph
}

// heldTimeline ends at the exit, which frees what the process's own books still hold.
func heldTimeline(p *snapshot.Process) snapshot.Timeline { return untilExit(p, p.Timeline) }

func untilExit(p *snapshot.Process, timeline snapshot.Timeline) snapshot.Timeline {
	if !p.Exited || len(timeline) == 0 {
		return timeline
	}
	return append(slices.Clip(timeline), snapshot.Point{Start: max(p.ExitedAt, timeline[len(timeline)-1].Start) + 1})
}

// census counts the processes, and says how they are arranged.
func (o *overview) census() canvas.Line {
	s := o.app.snapshot()
	var running, exited, hidden int
	for _, p := range o.app.listed {
		switch {
		case o.hideExited && p.Exited:
			hidden++
		case !o.admits(p):
		case p.Exited:
			exited++
		default:
			running++
		}
	}
	line := muted(fmt.Sprintf("%d running", running))
	if exited > 0 {
		line = append(line, canvas.Muted.Span(fmt.Sprintf(", %d exited", exited)))
	}
	line = append(line, o.match.label()...)
	if user := o.app.setting.User; user != "" {
		line = append(line, canvas.Muted.Span(" of "), canvas.Warning.Bold(user))
	}
	if hidden > 0 {
		line = append(line, canvas.Muted.Span(fmt.Sprintf(", %d exited hidden (x)", hidden)))
	}
	if o.app.passedBy > 0 {
		line = append(line, canvas.Muted.Span(fmt.Sprintf(", %d came and went unseen", o.app.passedBy)))
	}
	if s.Forgotten > 0 {
		line = append(line, canvas.Muted.Span(fmt.Sprintf(", %d older ones forgotten", s.Forgotten)))
	}
	if o.grouping != ungrouped {
		line = append(line, canvas.Muted.Span(", by "+groupingNames[o.grouping]))
	}
	if o.tree {
		line = append(line, canvas.Muted.Span(", as a tree"))
	}
	return line
}

// summary is the main thing to know about the selected process.
func (o *overview) summary(width, height int) []canvas.Line {
	p := o.selectedProcess()
	switch {
	case len(o.rows) == 0 && o.match.text == "":
		return []canvas.Line{muted("Every process has exited. x shows them.")}
	case len(o.rows) == 0:
		return []canvas.Line{muted("No process matches the filter. Esc clears it.")}
	case p == nil:
		return []canvas.Line{o.selected().describeGroup()}
	}
	if !o.app.data.Detailed(p.ID) {
		return nil
	}
	// The first answer leaves room for the lines that hold the memory, the next step and the first doubt.
	const evidenceRows = 3
	answers, step, doubts := o.app.answers(p), o.app.nextStep(p), caveats(p)
	after := len(step) + min(len(doubts), 1)
	lines := wrapWithin(answers[0], width, max(height-evidenceRows-after, min(height, 2)))
	lines = append(lines, o.app.evidence(p, width, max(height-len(lines)-after, min(height-len(lines), 2)))...)
	rest := slices.Concat(step, doubts, answers[1:])
	if p.DriverBytes != nil && p.Traced && !p.Exited {
		rest = append(rest, difference(p))
	}
	for _, more := range rest {
		after = max(after-1, 0)
		lines = append(lines, wrapWithin(more, width, height-len(lines)-after)...)
	}
	return lines
}

// wrapWithin cuts what does not fit in some rows, of which it takes one at least.
func wrapWithin(line canvas.Line, width, rows int) []canvas.Line {
	lines := line.Wrap(width, 2)
	if rows = max(rows, 1); len(lines) > rows {
		return append(lines[:rows-1], slices.Concat(lines[rows-1], lines[rows][1:]).Clip(width))
	}
	return lines
}
