package report

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
)

// How much of each list a text report shows. JSON has all of it.
const (
	shownProcesses = 40
	shownSites     = 5
	shownFrames    = 4
	shownReasons   = 3
	shownFailures  = 5
	shownHolders   = 10
)

func (t *textReport) process(p *Process) {
	t.heading(0, strings.Join(append([]string{"PROCESS " + p.title()}, t.facts(p)...), ", "))
	if len(p.Command) > 0 {
		t.line(2, "$ "+clipped(p.commandLine(), 2*pageWidth))
	}
	if p.Memory == nil {
		t.paragraph(2, "", "No call of this process was seen.")
	} else {
		t.figures(p)
	}
	t.paragraph(2, "", p.driverSentence())
	for _, gap := range p.Gaps {
		t.paragraph(2, "Not exact: ", gap.explanation())
	}
	t.paragraph(2, "", p.survivorSentence())
	t.paragraph(2, "", p.handleSentence())
	t.breakdown(p)
	t.failures(p)
	t.sites(p)
}

func (p *Process) heldLabel() string {
	if p.Exited {
		return "held at exit"
	}
	return "held"
}

func (t *textReport) figures(p *Process) {
	row := func(label string, bytes uint64, remark string) []string {
		exact := ""
		if bytes >= 1024 {
			exact = p.Certainty.mark() + grouped(bytes) + " B"
		}
		return []string{label, p.Certainty.bytes(bytes), exact, remark}
	}
	m, growth, peakAt := p.Memory, "", ""
	if trend := orZero(p.GrowthBytesPerMinute); trend != 0 && !p.Exited {
		growth = ", lately " + signed(trend, units.Bytes) + "/min"
	}
	if m.PeakAt != nil {
		peakAt = "at " + t.moment(*m.PeakAt)
	}
	t.table(2, "lrrl", [][]string{
		row(p.heldLabel(), m.OutstandingBytes, "in "+counted(m.Allocations-m.Frees, "allocation")+growth),
		row("peak", m.PeakBytes, peakAt),
		row("allocated", m.AllocatedBytes, "in "+counted(m.Allocations, "allocation")),
		row("freed", m.FreedBytes, "in "+counted(m.Frees, "allocation")),
	})
}

// part is one row of a process's breakdown.
type part struct {
	label string
	Usage
}

func (p part) cells(size func(uint64) string) []string {
	return []string{p.label, size(p.OutstandingBytes), size(p.PeakBytes), size(p.AllocatedBytes), size(p.FreedBytes)}
}

// parts leaves out each breakdown that would only repeat the process's total.
func (d *Document) parts(p *Process) []part {
	var parts []part
	add := func(by map[string]Usage, alwaysIfSeveral bool, label func(key string) string) {
		for _, key := range slices.Sorted(maps.Keys(by)) {
			if (alwaysIfSeveral && len(by) > 1) || !reflect.DeepEqual(by[key], orZero(p.Memory)) {
				parts = append(parts, part{label(key), by[key]})
			}
		}
	}
	add(p.ByAPI, true, func(api string) string { return "through " + api })
	add(p.ByDevice, true, func(id string) string { return "on " + clipped(d.deviceTitle(id), 48) })
	add(p.ByKind, false, func(kind string) string {
		if !isCounted(kind) {
			return kind + " memory (apart from the total)"
		}
		return kind + " memory"
	})
	if p.Heap != nil {
		parts = append(parts, part{"CPU heap (apart from the total)", *p.Heap})
	}
	return parts
}

func (t *textReport) breakdown(p *Process) {
	rows := [][]string{{"", "HELD", "PEAK", "ALLOCATED", "FREED"}}
	for _, part := range t.parts(p) {
		rows = append(rows, part.cells(p.Certainty.bytes))
	}
	if len(rows) > 1 {
		t.WriteByte('\n')
		t.table(2, "lrrrr", rows)
	}
}

// listing is empty for an empty list.
func listing(lead string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return lead + strings.Join(items, ", ") + "."
}

func (p *Process) survivorSentence() string {
	return listing("Its children keep the device open: ", convert(p.Survivors, func(s Survivor) string { return fmt.Sprintf("%s (PID %d)", s.Name, s.PID) }))
}

func (p *Process) handleSentence() string {
	names := slices.SortedFunc(maps.Keys(p.Handles), func(a, b string) int {
		return cmp.Or(cmp.Compare(p.Handles[b].Live, p.Handles[a].Live), cmp.Compare(a, b))
	})
	var list []string
	for _, name := range names {
		if count := p.Handles[name]; count.Created > 0 {
			list = append(list, fmt.Sprintf("%s %s%s/%s", name, p.Certainty.mark(), grouped(count.Live), grouped(count.Created)))
		}
	}
	return listing("Objects (live/made): ", list)
}

// rest says that a list was longer than shown.
func (t *textReport) rest(indent, all, shown int, noun string) {
	if all > shown {
		t.line(indent, "… and "+counted(uint64(all-shown), "more "+noun)+" (--format json lists all)")
	}
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }

func (t *textReport) failures(p *Process) {
	if len(p.Failures) == 0 {
		return
	}
	t.heading(2, "Failed calls")
	// Those for lack of memory matter most.
	var failures []Failure
	for _, outOfMemory := range []bool{true, false} {
		for _, f := range p.Failures {
			if f.OutOfMemory == outOfMemory {
				failures = append(failures, f)
			}
		}
	}
	for _, f := range first(failures, shownFailures) {
		t.paragraph(2, "* ", t.failureTitle(&f))
		t.stack(f.Origin, f.CallStack)
		if f.OutOfMemory && len(f.Holders) > 0 {
			t.holders(&f)
		}
	}
	t.rest(2, len(failures), shownFailures, "failure")
}

func (d *Document) holdersTitle(f *Failure) string {
	return "held on " + d.deviceTitle(cmp.Or(orZero(f.Device), "unknown")) + " at " + d.moment(f.FirstAt) + ":"
}

func (t *textReport) holders(f *Failure) {
	t.line(6, t.holdersTitle(f))
	rows := [][]string{{"PID", "TRACED", "DRIVER", "NAME"}}
	for _, h := range first(f.Holders, shownHolders) {
		rows = append(rows, []string{fmt.Sprint(h.PID), t.tracedBy(h), optionalBytes(h.DriverBytes), clipped(h.Name, 40)})
	}
	t.table(8, "rrrl", rows)
	t.rest(8, len(f.Holders), shownHolders, "holder")
}

func (d *Document) tracedBy(h Holder) string {
	if h.TracedBytes == nil {
		return unknown
	}
	return d.certaintyOf(func(p *Process) bool { return p.ID == h.Process }).bytes(*h.TracedBytes)
}
