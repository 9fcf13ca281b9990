package pages

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

func bullet(color canvas.Color, spans ...canvas.Span) canvas.Line {
	return append(canvas.Line{color.Bold("● ")}, spans...)
}

func findingColor(f snapshot.Finding) canvas.Color {
	switch f.Kind {
	case snapshot.FindingOutOfMemory, snapshot.FindingTooLarge, snapshot.FindingOrphaned:
		return canvas.Danger
	case snapshot.FindingFrameworkCache, snapshot.FindingPeak:
		return canvas.Accent
	}
	return canvas.Warning
}

func findingLine(f snapshot.Finding) canvas.Line {
	line := bullet(findingColor(f), canvas.Plain(f.Summary))
	if f.Advice != "" {
		line = append(line, canvas.Good.Span(" "+f.Advice))
	}
	return line
}

// answers says what matters most about a process, in at least one line. It leaves out the findings' advice.
func (a *App) answers(p *snapshot.Process) []canvas.Line {
	var found []canvas.Line
	for _, f := range p.Findings {
		found = append(found, bullet(findingColor(f), canvas.Plain(f.Summary)))
	}
	switch {
	case a.driversOnly():
		return append(found, bullet(canvas.Muted, canvas.Plain(driversAnswer(a.snapshot(), p))))
	case !p.Traced:
		return append(found, bullet(canvas.Muted, canvas.Plain(untraced(p))))
	case a.marked():
		bytes := sinceMark(p, p.SinceBytes).span(units.Bytes).Text
		since := fmt.Sprintf("Made since the mark and still live: %s, %s.", words.Count(p.SinceObjects, "object"), bytes)
		return append([]canvas.Line{append(bullet(canvas.Warning, canvas.Plain(since)), largestSite(p)...)}, found...)
	case len(found) > 0:
		return found
	case p.Exited && p.Objects == 0 && p.Certainty == snapshot.Exact:
		return []canvas.Line{bullet(canvas.Good, canvas.Plain("It freed all that it made."))}
	}
	return []canvas.Line{append(bullet(canvas.Good, canvas.Plain("No findings.")), largestSite(p)...)}
}

// nextStep is one line, or none: the first finding's advice, or the way to the lines where they are hidden.
func (a *App) nextStep(p *snapshot.Process) []canvas.Line {
	var first snapshot.Finding
	if len(p.Findings) > 0 {
		first = p.Findings[0]
	}
	// Of a closed pool, a finding's advice would only say at more length what wayToTensors does.
	failed := first.Kind == snapshot.FindingOutOfMemory || first.Kind == snapshot.FindingTooLarge
	step := a.wayToTensors(p)
	if first.Advice != "" && (step == nil || failed || !hasClosedPool(p)) {
		step = text(first.Advice).Restyle(canvas.Style{Fg: canvas.Good})
	}
	if step == nil {
		return nil
	}
	return []canvas.Line{append(canvas.Line{canvas.Good.Bold("→ ")}, step...)}
}

// driversAnswer is all that can be said without a trace.
func driversAnswer(s *snapshot.Snapshot, p *snapshot.Process) string {
	var shares []string
	for _, key := range slices.Sorted(maps.Keys(p.DriverByDevice)) {
		shares = append(shares, units.Bytes(p.DriverByDevice[key])+" on "+words.Device(s.Devices, key))
	}
	held := cmp.Or(strings.Join(shares, " and "), "memory that the driver gives no figure for")
	switch {
	case p.Exited:
		return "It held " + held + " before it exited."
	case p.IdleFor == nil:
		return "It holds " + held + "."
	}
	return "It holds " + held + ", and is " + activity(s, p) + "."
}

func hasGap(p *snapshot.Process, kind events.GapKind) bool {
	return slices.ContainsFunc(p.Gaps, func(gap events.Gap) bool { return gap.Kind == kind })
}

func untraced(p *snapshot.Process) string {
	explained := slices.IndexFunc(p.Gaps, func(gap events.Gap) bool { return gap.Kind == events.GapUntraced && gap.Remedy != "" })
	late := hasGap(p, events.GapLateAttach)
	switch {
	case explained >= 0:
		return "It has no lines here: " + p.Gaps[explained].Detail + ". " + p.Gaps[explained].Remedy
	case hasGap(p, events.GapNotProbed):
		return "This process is not traced."
	case p.DriverBytes != nil && late:
		return "It holds " + units.Bytes(*p.DriverBytes) + " by the driver, and is older than the trace. No allocation has been seen since."
	case p.DriverBytes != nil:
		return "Only the driver knows this process: it allocated before tracing began, or through an interface that is not traced."
	case p.DriverByDevice != nil:
		return "Only the driver knows this process, and it gives no figure."
	case late:
		return "It loaded a GPU library before tracing began. No call has been seen since, and no driver names it."
	}
	return "No call of this process has been seen, and no driver names it."
}

func largestSite(p *snapshot.Process) canvas.Line {
	if len(p.Sites) == 0 || p.Sites[0].Usage.Outstanding == 0 {
		return nil
	}
	site := p.Sites[0]
	if site.Reserves != "" {
		return nil // it only made a pool grow
	}
	lead := fmt.Sprintf(" Largest site: %s by %s", traced(p, site.Usage.Outstanding).span(units.Bytes).Text, site.Call)
	return append(text(lead), at(site.Origin, site.Stack, 80)...)
}

// caveats says why a process's figures are not exact.
func caveats(p *snapshot.Process) (lines []canvas.Line) {
	for _, gap := range p.Gaps {
		if gap.Kind == events.GapUntraced {
			continue // the answers say so
		}
		lines = append(lines, canvas.Line{
			canvas.Warning.Span(words.Mark(p.Certainty) + " Not exact: "),
			canvas.Plain(words.GapMeaning(gap) + ". "), canvas.Muted.Span(words.GapRemedy(gap)),
		})
	}
	return lines
}

// difference sets our figure beside the driver's, for a process that has both.
func difference(p *snapshot.Process) canvas.Line {
	return canvas.Line{
		canvas.Muted.Span("  traced "), traced(p, p.Memory.Outstanding).span(size),
		canvas.Muted.Span(", driver "), canvas.Plain(size(*p.DriverBytes)),
		canvas.Muted.Span(", difference "), change(float64(*p.DriverBytes)-float64(p.Memory.Outstanding), p.Certainty),
		canvas.Muted.Span(", "), untracedTrend(p),
	}
}

func untracedTrend(p *snapshot.Process) canvas.Span {
	if math.Abs(p.UntracedGrowth) < steadyBytes {
		return canvas.Muted.Span("steady")
	}
	return canvas.Warning.Span(signed(p.UntracedGrowth, size) + "/min")
}

// mainSite is the site of the most important finding that has one, or 0.
func mainSite(p *snapshot.Process) snapshot.SiteID {
	if index := slices.IndexFunc(p.Findings, func(f snapshot.Finding) bool { return f.Site != 0 }); index >= 0 {
		return p.Findings[index].Site
	}
	return 0
}
