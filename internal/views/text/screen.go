package text

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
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
	if len(r.Findings) == 0 {
		r.brief(3, 0, strong, "", cmp.Or(r.silence(), "No device memory was seen to be held."))
		return
	}
	first := &r.Findings[0]
	tone := strong
	if first.Kind == snapshot.FindingOutOfMemory || first.Kind == snapshot.FindingTooLarge {
		tone = alarm
	}
	r.brief(5, 0, tone, "", r.summary(first))
	held := cmp.Or(first.Held, r.Peak)
	if first.Kind == snapshot.FindingTooLarge {
		held = nil // it has nothing to do with what was held
	}
	isFirst := func(line snapshot.Line) bool { return line.Frame == first.Line }
	if first.Line.Text != "" && (held == nil || !slices.ContainsFunc(held.Lines[:min(rows-1, len(held.Lines))], isFirst)) {
		r.gap()
		r.table(2, []column{{style: place}, left}, [][]string{{words.Clip(origin.Label(first.Line), 36), words.Clip(quote(first.Line), r.width()-24)}})
	}
	if held != nil && len(held.Lines) > 0 {
		if r.gap(); first.Held == nil {
			r.line(0, faint, "At the peak of "+words.Bytes(held.Bytes, r.Certainty)+":")
		}
		r.breakdown(held, r.Certainty, rows)
	}
	r.gap()
	r.brief(2, 0, good, "", first.Advice)
	if site := r.siteOf(first); site != nil {
		r.brief(2, 0, faint, "", origin.Of(site.Stack).Advice)
	}
	r.gap()
	rest := r.otherFindings()
	for _, f := range rest[:min(others, len(rest))] {
		r.brief(3, 0, plain, "Also: ", r.summary(f))
	}
	if len(rest) > others {
		r.line(0, faint, "-v has "+words.Count(len(rest)-others, "more finding")+".")
	}
}

// otherFindings leaves out what the first one, or the table beneath it, has told.
func (r *report) otherFindings() (others []*snapshot.Finding) {
	told := map[string]bool{}
	for i := range r.Findings {
		f, line := &r.Findings[i], ""
		if site := r.siteOf(f); site != nil && f.Kind != snapshot.FindingPeak {
			line = site.LineKey
		}
		repeats := told[line] && (f.Minor || f.Kind == snapshot.FindingHeldAtExit || f.Kind == snapshot.FindingGrowth)
		inTable := f.Kind == snapshot.FindingPeak && r.Findings[0].Kind != snapshot.FindingTooLarge
		// Small matters get one place at most, and handles none beside a cause.
		trifle := f.Minor && (len(others) > 0 || f.Bytes == 0 && r.Findings[0].Kind != snapshot.FindingPeak)
		if i > 0 && !repeats && !inTable && !trifle {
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
	text := r.extent() + ". -v shows every site and stack."
	switch len(r.processes) {
	case 0:
	case 1:
		text = r.figuresSentence(r.processes[0]) + " " + text
	default:
		r.overview(shownProcesses)
	}
	r.brief(3, 0, faint, "", text)
}

func (r *report) figuresSentence(p *snapshot.Process) string {
	var parts []string
	if p.Traced {
		peak := "peak " + words.Bytes(p.Memory.Peak, p.Certainty)
		if p.Memory.Peak > 0 {
			peak += " at " + r.moment(p.Memory.PeakAt)
		}
		parts = append(parts, peak, words.Bytes(p.Memory.Outstanding, p.Certainty)+" "+heldLabel(p))
	}
	if p.InUse != nil {
		parts = append(parts, "at most "+words.Bytes(p.InUse.Peak, p.Certainty)+" in use in its pools")
	}
	if p.Heap != nil {
		parts = append(parts, "CPU heap peak "+words.Bytes(p.Heap.Peak, p.Certainty)+" and "+words.Bytes(p.Heap.Outstanding, p.Certainty)+" "+heldLabel(p))
	}
	var failed uint64
	for i := range p.Failures {
		failed += p.Failures[i].Count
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
