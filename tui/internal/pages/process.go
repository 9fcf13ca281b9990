package pages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/chart"
)

// processPage is all that is known of one process but its call sites.
type processPage struct {
	app  *App
	id   events.ProcessID
	name string
	scroller
}

func newProcessPage(a *App, p *snapshot.Process) *processPage {
	return &processPage{app: a, id: p.ID, name: processTitle(p)}
}

func (page *processPage) title() string { return page.name }

func (page *processPage) want(r *Request) {
	r.Query.SitesOf, r.Query.TimelinesOf = page.id, []events.ProcessID{page.id}
}

func (page *processPage) opens() string {
	if p := page.app.process(page.id); p == nil || !p.Traced {
		return ""
	}
	return "call sites"
}

func (page *processPage) open() { page.app.push(newSites(page.app, page.id)) }

// drawAbsence stands in for a page whose process is not in the snapshot.
func (a *App) drawAbsence(c *canvas.Canvas, area canvas.Rect) {
	reason := "This process exited long ago, and has been forgotten."
	if a.replaying() {
		reason = "This process is not known at this point of the recording."
	}
	drawWrapped(c, &area, muted(reason))
}

func (page *processPage) draw(c *canvas.Canvas, area canvas.Rect) {
	p := page.app.process(page.id)
	if p == nil {
		page.app.drawAbsence(c, area)
		return
	}
	if height := min(area.Height*3/10, 14); height >= 2+chart.Frame && len(p.Timeline)+len(p.DriverTimeline) > 0 {
		graph := page.app.graph()
		graph.Back = chart.Series{Name: "driver", Timeline: untilExit(p, p.DriverTimeline)}
		if p.Traced {
			graph.Front = chart.Series{Name: "traced", Timeline: heldTimeline(p)}
		}
		if inUse := inUseTimeline(p); inUse != nil {
			graph.Back = chart.Series{Name: "held", Timeline: heldTimeline(p)}
			graph.Front = chart.Series{Name: "in use", Timeline: untilExit(p, inUse)}
		}
		graph.Draw(c, area.CutTop(height).Inset())
	}
	top := document{width: area.Width - 2}
	if page.app.data.Detailed(p.ID) {
		page.writeAnswers(&top, p)
	}
	top.gap()
	s := page.app.snapshot()
	page.show(c, area, append(top.lines, columns(top.width, func(d *document) {
		writeMemory(d, s, p)
		writePools(d, s, p)
		writeDriver(d, s, p)
		writeHandles(d, p)
	}, func(d *document) {
		writeFailures(d, s, p)
		writeIdentity(d, s, p)
	})...))
}

// writeAnswers has the order of a report: the first finding, its lines and the next step, and then the rest.
func (page *processPage) writeAnswers(d *document, p *snapshot.Process) {
	const rows = 9
	answers, evidence := page.app.answers(p), page.app.evidence(p, d.width, rows)
	d.paragraph(2, answers[0]...)
	d.lines = append(d.lines, evidence...)
	for _, line := range slices.Concat(page.app.nextStep(p), caveats(p), answers[1:]) {
		d.paragraph(2, line...)
	}
	peak := breakdownLines("At the peak", p.Peak, p.Certainty, d.width, rows)
	if len(peak) > 0 && !page.app.marked() && !sameTable(peak, evidence) {
		d.gap()
		d.lines = append(d.lines, peak...)
	}
}

// sameTable does not look at the titles.
func sameTable(a, b []canvas.Line) bool {
	return len(a) > 0 && len(b) > 0 && slices.EqualFunc(a[1:], b[1:], slices.Equal)
}

func writeMemory(d *document, s *snapshot.Snapshot, p *snapshot.Process) {
	if !p.Traced {
		return
	}
	var rows [][]canvas.Line
	add := func(name canvas.Line, u snapshot.Usage) {
		rows = append(rows, []canvas.Line{
			name, traced(p, u.Outstanding).size(), traced(p, u.Peak).size(), muted(clock(u.PeakAt)),
			traced(p, u.Allocated).size(), traced(p, u.Freed).size(), traced(p, u.Allocations).count(), traced(p, u.Frees).count(),
		})
	}
	part := func(sort, name string) canvas.Line {
		return canvas.Line{canvas.Muted.Span(fmt.Sprintf("%-7s", sort)), canvas.Plain(name)}
	}
	add(canvas.Line{canvas.Bold("total")}, p.Memory)
	var apart []events.Kind
	for _, kind := range slices.Sorted(maps.Keys(p.ByKind)) {
		if snapshot.IsMemory(kind) {
			add(part("kind", kind.String()), p.ByKind[kind])
		} else if kind != events.KindNone {
			apart = append(apart, kind)
		}
	}
	for _, api := range slices.Sorted(maps.Keys(p.ByAPI)) {
		add(part("API", api), p.ByAPI[api])
	}
	for _, key := range slices.Sorted(maps.Keys(p.ByDevice)) {
		add(part("on", words.Device(s.Devices, key)), p.ByDevice[key])
	}
	for _, kind := range apart {
		add(part("also", kind.String()), p.ByKind[kind])
	}
	if p.Heap != nil {
		add(part("also", "heap"), *p.Heap)
	}
	d.grid([]string{"Memory", "HELD", "PEAK", "AT", "ALLOCATED", "FREED", "ALLOCS", "FREES"}, rows)
	if p.Stackless > 0 && s.Start.Stacks {
		d.paragraph(0, canvas.Muted.Span(fmt.Sprintf("No stack was taken for %s (%s).",
			words.Count(p.Stackless, "allocation"), units.Bytes(p.StacklessBytes))))
	}
}

func writeDriver(d *document, s *snapshot.Snapshot, p *snapshot.Process) {
	if p.DriverBytes == nil {
		return
	}
	var rows [][]canvas.Line
	for _, share := range shares(p, slices.Sorted(maps.Keys(p.DriverByDevice))) {
		gap := none
		if bytes, known := share.difference(); known {
			gap = canvas.Line{change(bytes, p.Certainty)}
		}
		rows = append(rows, []canvas.Line{text(words.Device(s.Devices, share.group)), share.held.size(), share.driver.size(), gap})
	}
	d.grid([]string{"Driver", "TRACED", "DRIVER", "DIFF"}, rows)
	if !p.Traced || p.Exited {
		return
	}
	cause := "contexts, code and padding"
	if *p.DriverBytes < p.Memory.Outstanding {
		cause = "memory that was asked for and is not on the device yet"
	} else if p.Certainty != snapshot.Exact {
		cause = "contexts, code, padding and calls that were not seen"
	}
	d.paragraph(0, canvas.Muted.Span("The difference ("), untracedTrend(p), canvas.Muted.Span(") is "+cause+"."))
}

func writeHandles(d *document, p *snapshot.Process) {
	var rows [][]canvas.Line
	names := slices.Sorted(maps.Keys(p.Handles))
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(p.Handles[b].Live, p.Handles[a].Live) })
	for _, name := range names {
		if handles := p.Handles[name]; handles.Created > 0 {
			rows = append(rows, []canvas.Line{text(name), traced(p, handles.Live).count(), traced(p, handles.Created).count()})
		}
	}
	if len(rows) > 0 {
		d.grid([]string{"Handles", "LIVE", "MADE"}, rows)
	}
}

func writeFailures(d *document, s *snapshot.Snapshot, p *snapshot.Process) {
	const mostFailures, mostHolders = 20, 5
	if len(p.Failures) > 0 {
		d.heading("Failed calls")
	}
	for _, f := range p.Failures[:min(len(p.Failures), mostFailures)] {
		d.paragraph(2, canvas.Plain(words.Failure(&f, 0)))
		if len(f.Stack.Frames) > 0 {
			d.lines = append(d.lines, append(muted("  at "), where(f.Origin, f.Stack, d.width-5)...))
		}
		var holders []string
		for _, h := range f.Holders[:min(len(f.Holders), mostHolders)] {
			holders = append(holders, fmt.Sprintf("%d %s %s", h.PID, h.Name, optional(cmp.Or(h.DriverBytes, h.Traced)).span(size).Text))
		}
		if len(holders) > 0 {
			d.paragraph(2, canvas.Muted.Span("  "+words.Device(s.Devices, f.Device)+" then held: "), canvas.Plain(strings.Join(holders, ", ")))
		}
	}
	if more := len(p.Failures) - mostFailures; more > 0 {
		d.paragraph(0, canvas.Muted.Span(fmt.Sprintf("and %d more: w writes the report", more)))
	}
}

func writeIdentity(d *document, s *snapshot.Snapshot, p *snapshot.Process) {
	const nameWidth, longestCommand = 11, 4096
	field := func(name, value string) { d.field(name, nameWidth, canvas.Plain(value)) }
	d.heading("Process")
	pid := strconv.Itoa(p.PID)
	if p.NSPID != 0 && p.NSPID != p.PID {
		pid += fmt.Sprintf(" (%d in its namespace)", p.NSPID)
	}
	field("PID", fmt.Sprintf("%s, child of %d", pid, p.PPID))
	field("user", p.User)
	field("job", p.Job)
	if c := p.Container; c != nil {
		field("container", strings.TrimSpace(c.Name+" "+c.ID))
		field("pod", strings.Trim(c.Namespace+"/"+c.Pod, "/"))
	}
	if !p.Started.IsZero() {
		field("started", p.Started.Local().Format(time.DateTime))
	}
	field("activity", activity(s, p))
	if p.Exited {
		field("exited", clock(p.ExitedAt)+" into the trace")
	}
	for _, child := range p.Survivors {
		field("survivor", fmt.Sprintf("%d %s keeps the device open", child.PID, child.Name))
	}
	d.field("command", nameWidth, text(cmp.Or(strings.Join(p.Command, " "), p.Name)).Clip(longestCommand)...)
}
