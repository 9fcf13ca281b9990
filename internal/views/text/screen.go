package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

const (
	// screenLines bounds the report of one process. The list of several comes on top.
	screenLines    = 25
	shownProcesses = 6
	mostRows       = 8
	fewestRows     = 3
	mostOthers     = 3
)

// oneScreen shows less and less until it fits.
func (r *report) oneScreen() {
	for rows, others := mostRows, mostOthers; ; {
		r.lines = nil
		r.answer(rows, others)
		r.caveats()
		foot := len(r.lines)
		r.footer()
		switch {
		case len(r.lines) <= screenLines || len(r.processes) > 1 && foot < screenLines-2:
			return
		case rows > 5 || others == 0 && rows > fewestRows:
			rows--
		case others > 0:
			others--
		default:
			return
		}
	}
}

func (r *report) answer(rows, others int) {
	ranked := r.ranked()
	if len(ranked) == 0 || ranked[0].Trifle {
		r.brief(3, 0, strong, "", cmp.Or(r.silence(), "No device memory was seen to be held."))
		r.firstFailure()
		return
	}
	first, tone := ranked[0], strong
	held, title := cmp.Or(first.Held, r.Peak), "At the peak of %s:"
	switch {
	case first.Kind == snapshot.FindingTooLarge:
		tone, held = alarm, nil // it has nothing to do with what was held
	case first.Kind == snapshot.FindingOutOfMemory:
		tone, title = alarm, ""
	case first.Held != nil && first.Kind == snapshot.FindingGrowth:
		title = "In the end, %s were in use:"
	case first.Held != nil:
		title = ""
	}
	r.brief(5, 0, tone, "", r.summary(first))
	var table []snapshot.Line
	if held != nil {
		table = largest(held, rows)
	}
	if r.source(first, table); len(table) > 0 {
		if r.gap(); title != "" {
			r.line(0, faint, fmt.Sprintf(title, words.Bytes(held.Bytes, r.Certainty)))
		}
		r.breakdown(table, held.Bytes, r.Certainty)
	}
	r.gap()
	r.brief(2, 0, good, "", first.Advice)
	if site := r.siteOf(first); site != nil {
		r.brief(4, 0, faint, "", origin.Of(site.Stack).Advice)
	}
	r.gap()
	rest := r.otherFindings(ranked, table, held != nil && (held == r.Peak || first.Kind != snapshot.FindingGrowth))
	for _, f := range rest[:min(others, len(rest))] {
		r.brief(3, 0, plain, "Also: ", r.summary(f))
	}
	if len(rest) > others {
		r.line(0, faint, "-v has "+words.Count(len(rest)-others, "more finding")+".")
	}
}

// ranked puts the findings that a gate excused last.
func (r *report) ranked() (findings []*snapshot.Finding) {
	var excused []*snapshot.Finding
	for i := range r.Findings {
		if f := &r.Findings[i]; r.isSuppressed(f) {
			excused = append(excused, f)
		} else {
			findings = append(findings, f)
		}
	}
	return append(findings, excused...)
}

// source quotes a finding's line, unless the table will, and then the line that called it.
func (r *report) source(f *snapshot.Finding, table []snapshot.Line) {
	var quotes [][]string
	add := func(lead string, frame events.Frame) {
		quotes = append(quotes, []string{lead + words.Clip(origin.Label(frame), 36), quote(frame)})
	}
	isIt := func(line snapshot.Line) bool { return line.Frame == f.Line }
	if f.Line.Text != "" && !slices.ContainsFunc(table, isIt) {
		r.gap()
		add("", f.Line)
	}
	if site := r.siteOf(f); site != nil && f.Kind != snapshot.FindingPeak && f.Kind != snapshot.FindingOutOfMemory &&
		site.Reserves == "" {
		if caller := origin.CallerOf(site.Stack, f.Line); caller.Text != "" {
			add("called by ", caller)
		}
	}
	for _, row := range quotes {
		row[1] = words.Clip(row[1], r.width()-widthsOf(quotes)[0]-4)
	}
	r.table(2, []column{{style: place}, left}, quotes)
}

// firstFailure tells of a failed call on which there is no finding.
func (r *report) firstFailure() {
	for _, p := range r.processes {
		if len(p.Failures) > 0 {
			f := &p.Failures[0]
			r.brief(2, 0, plain, "", strings.TrimSuffix(words.Failure(f, r.scope.Begin)+", in "+origin.Describe(f.Origin), ", in ")+
				".")
			return
		}
	}
}

// otherFindings leaves out what the first one, or the table beneath it, has told.
func (r *report) otherFindings(ranked []*snapshot.Finding, table []snapshot.Line, peakIsTold bool) (others []*snapshot.Finding) {
	told := map[string]bool{}
	for i, f := range ranked {
		line := ""
		if site := r.siteOf(f); site != nil && f.Kind != snapshot.FindingPeak {
			line = site.LineKey
		}
		repeats := told[line] && (f.Minor || f.Kind == snapshot.FindingHeldAtExit || f.Kind == snapshot.FindingGrowth)
		hasRow := func(row snapshot.Line) bool { return row.Frame == f.Line && row.Note != "" }
		repeats = repeats || f.Kind == snapshot.FindingGrowth && !f.Minor && slices.ContainsFunc(table, hasRow)
		// Small matters get one place at most, and the smallest none beside a cause.
		small := f.Trifle || f.Minor && (len(others) > 0 || f.Bytes <= ranked[0].Bytes/100 && ranked[0].Kind != snapshot.FindingPeak)
		if i > 0 && !repeats && !small && (f.Kind != snapshot.FindingPeak || !peakIsTold) {
			others = append(others, f)
		}
		told[line] = line != ""
	}
	return others
}

// caveats says how the figures must be read.
func (r *report) caveats() {
	const mostGaps = 2
	r.gap()
	r.brief(3, 0, warn, "", strings.Join(words.Notices(r.Snapshot, r.scope), " "))
	for i, gap := range r.Gaps[:min(mostGaps, len(r.Gaps))] {
		text := r.gapText(gap)
		if more := len(r.Gaps) - mostGaps; i == mostGaps-1 && more > 0 {
			text = "-v has " + words.Count(more+1, "more gap") + "."
		}
		r.brief(3-i, 0, warn, "Not exact"+marked(r.Certainty)+": ", text)
	}
}

func marked(c snapshot.Certainty) string {
	if c == snapshot.Exact {
		return ""
	}
	return " (" + words.Mark(c) + ")"
}

// gapText says whose a gap is, where there are several processes.
func (r *report) gapText(gap events.Gap) string {
	var having []*snapshot.Process
	for _, p := range r.processes {
		if slices.ContainsFunc(p.Gaps, func(own events.Gap) bool { return own.Kind == gap.Kind }) {
			having = append(having, p)
		}
	}
	switch {
	case len(r.processes) < 2 || len(having) == 0:
		return words.Gap(gap)
	case len(having) == 1:
		return words.Process(&having[0].Process) + ": " + words.Gap(gap)
	}
	return words.Count(len(having), "process") + ": " + words.Gap(gap)
}

func (r *report) footer() {
	r.gap()
	text := "-v has more."
	switch len(r.processes) {
	case 0:
		text = words.Extent(r.Snapshot, r.scope) + "."
	case 1:
		text = r.figuresSentence(r.processes[0]) + " " + text
	default:
		r.overview(shownProcesses)
	}
	r.brief(3, 0, faint, "", text)
}

// heldPhrase does not let a runtime's shutdown make a program look tidy.
func heldPhrase(p *snapshot.Process) string {
	var kept uint64
	for i := range p.Sites {
		if site := &p.Sites[i]; site.Tier == snapshot.TierCounted {
			kept += site.Kept.Bytes
		}
	}
	if p.Exited && kept > p.Memory.Outstanding {
		return words.Bytes(kept, p.Certainty) + " held until its shutdown"
	}
	return words.Bytes(p.Memory.Outstanding, p.Certainty) + " " + heldLabel(p)
}

// memoryPhrases give a traced process's figures. A pool keeps its cache to the end, which is no news.
func (r *report) memoryPhrases(p *snapshot.Process) []string {
	peak := "peak " + words.Bytes(p.Memory.Peak, p.Certainty)
	if p.Memory.Peak > 0 {
		peak += " at " + r.moment(p.Memory.PeakAt)
	}
	switch {
	case p.InUse == nil:
		return []string{peak, heldPhrase(p)}
	case !p.Exited && p.Certainty != snapshot.Doubtful:
		return []string{units.Bytes(p.InUse.Outstanding) + " in use in its pools now, by their own count"}
	case p.Certainty != snapshot.Exact:
		return []string{"a peak of " + words.Bytes(p.InUse.Peak, p.Certainty) + " in use in its pools"}
	}
	return []string{peak, "at most " + units.Bytes(p.InUse.Peak) + " in use in its pools"}
}

func (r *report) figuresSentence(p *snapshot.Process) string {
	var parts []string
	if p.Traced {
		parts = r.memoryPhrases(p)
	}
	if p.Heap != nil {
		parts = append(parts, "CPU heap peak "+words.Bytes(p.Heap.Peak, p.Certainty)+" and "+
			words.Bytes(p.Heap.Outstanding, p.Certainty)+" "+heldLabel(p))
	}
	var failed uint64
	for i := range p.Failures {
		if f := &p.Failures[i]; !f.OutOfMemory && !f.TooLarge { // those have their findings
			failed += f.Count
		}
	}
	if failed > 0 {
		parts = append(parts, words.Count(failed, "failed call"))
	}
	if len(parts) == 0 {
		parts = []string{"no call was seen"}
	}
	text := words.Process(&p.Process) + ": " + strings.Join(parts, ", ") + "."
	if p.Exited && p.Traced {
		return text // the driver's last figure is of some moment in the shutdown
	}
	return text + " " + words.Driver(p, r.scope)
}
