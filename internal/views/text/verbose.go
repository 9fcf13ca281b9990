package text

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// everything writes the findings, then the figures, then each process's evidence.
func (r *report) everything(w io.Writer) error {
	r.line(0, plain, "gpumemtop: "+words.Extent(r.Snapshot, r.scope))
	for _, notice := range words.Notices(r.Snapshot, r.scope) {
		r.paragraph(0, warn, "", notice)
	}
	r.gap()
	r.paragraph(0, plain, "", r.silence())
	r.allFindings()
	if len(r.processes) > 1 {
		r.heading(0, "PROCESSES")
		r.overview(len(r.processes))
	}
	for _, p := range r.processes {
		r.process(p)
		if err := r.sites(w, p); err != nil {
			return err
		}
	}
	r.devices()
	if r.Certainty != snapshot.Exact {
		r.gap()
		r.line(0, faint, words.Legend)
	}
	return r.flush(w, 0)
}

func (r *report) allFindings() {
	if len(r.Findings) > 0 {
		r.heading(0, "FINDINGS")
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		r.paragraph(2, plain, "* ", r.summary(f))
		r.paragraph(4, good, "", f.Advice)
		if f.Held != nil {
			r.gap()
			r.breakdown(f.Held.Lines, f.Held.Bytes, r.Certainty)
			r.gap()
		}
	}
}

// facts says whose a process is, and where it runs.
func (r *report) facts(p *snapshot.Process) []string {
	facts := []string{"PROCESS " + words.Process(&p.Process)}
	add := func(lead, fact string) {
		if fact != "" {
			facts = append(facts, lead+words.Clip(fact, 80))
		}
	}
	add("user ", p.User)
	add("job ", p.Job)
	add("in ", words.Container(p.Container))
	if p.NSPID != 0 && p.NSPID != p.PID {
		facts = append(facts, fmt.Sprintf("PID %d inside", p.NSPID))
	}
	if p.Exited {
		add("exited at ", r.moment(p.ExitedAt))
	}
	return facts
}

func (r *report) process(p *snapshot.Process) {
	r.heading(0, strings.Join(r.facts(p), ", "))
	if len(p.Command) > 0 {
		r.line(2, plain, "$ "+words.Clip(words.Command(p.Command), 200))
	}
	if p.Traced {
		r.figures(p)
	} else {
		r.line(2, plain, "No call of this process was seen.")
	}
	r.paragraph(2, plain, "", words.Driver(p, r.scope))
	for _, pool := range p.Pools {
		r.paragraph(2, plain, "", r.poolSentence(p, &pool))
	}
	for _, gap := range p.Gaps {
		r.paragraph(2, warn, "Not exact: ", words.Gap(gap))
	}
	r.paragraph(2, plain, "", handleSentence(p))
	r.accounts(p)
	if p.Peak != nil && len(r.processes) > 1 {
		r.heading(2, "At its peak, by line")
		r.breakdown(p.Peak.Lines, p.Peak.Bytes, p.Certainty)
	}
	r.failures(p)
}

func (r *report) figures(p *snapshot.Process) {
	row := func(label string, bytes uint64, remark string) []string {
		exact := ""
		if bytes >= 1024 {
			exact = words.Mark(p.Certainty) + words.Grouped(bytes) + " B"
		}
		return []string{label, words.Bytes(bytes, p.Certainty), exact, remark}
	}
	m, growth, peakAt := p.Memory, "", ""
	if trend := int64(max(-1<<62, min(p.Growth, 1<<62))); trend != 0 && !p.Exited {
		growth = ", lately " + words.Signed(trend, units.Bytes) + "/min"
	}
	if m.Peak > 0 {
		peakAt = "at " + r.moment(m.PeakAt)
	}
	r.table(2, []column{left, right, right, left}, [][]string{
		row(heldLabel(p), m.Outstanding, "in "+words.Count(m.Allocations-m.Frees, "allocation")+growth),
		row("peak", m.Peak, peakAt),
		row("allocated", m.Allocated, "in "+words.Count(m.Allocations, "allocation")),
		row("freed", m.Freed, "in "+words.Count(m.Frees, "allocation")),
	})
}

func (r *report) poolSentence(p *snapshot.Process, pool *snapshot.Pool) string {
	certainty := p.Certainty
	if pool.ReservedKnown {
		certainty = snapshot.Exact
	} else if certainty == snapshot.Exact {
		certainty = snapshot.LowerBound
	}
	text := fmt.Sprintf("%s's pool on %s: %s reserved", words.Pool(pool.Name), words.Device(r.Devices, pool.Device),
		words.Bytes(pool.Reserved, certainty))
	if pool.InUse == nil {
		return text + "; what is in use cannot be seen."
	}
	if certainty = snapshot.Exact; pool.Late {
		certainty = snapshot.LowerBound
	}
	return fmt.Sprintf("%s, %s in use, and %s in use at most.", text, units.Bytes(pool.InUse.Outstanding),
		words.Bytes(pool.InUse.Peak, certainty))
}

func handleSentence(p *snapshot.Process) string {
	var counts []string
	for _, name := range slices.SortedFunc(maps.Keys(p.Handles), func(a, b string) int {
		return cmp.Or(cmp.Compare(p.Handles[b].Live, p.Handles[a].Live), cmp.Compare(a, b))
	}) {
		if count := p.Handles[name]; count.Created > 0 {
			counts = append(counts, fmt.Sprintf("%s %s%s/%s", name, words.Mark(p.Certainty), words.Grouped(count.Live),
				words.Grouped(count.Created)))
		}
	}
	if len(counts) == 0 {
		return ""
	}
	return "Objects (live/made): " + strings.Join(counts, ", ") + "."
}

// accounts leaves out each breakdown that would only repeat the process's total.
func (r *report) accounts(p *snapshot.Process) {
	rows := [][]string{{"", "HELD", "PEAK", "ALLOCATED", "FREED"}}
	add := func(label string, u snapshot.Usage, always bool) {
		if always || u != p.Memory {
			size := func(bytes uint64) string { return words.Bytes(bytes, p.Certainty) }
			rows = append(rows, []string{label, size(u.Outstanding), size(u.Peak), size(u.Allocated), size(u.Freed)})
		}
	}
	for _, api := range slices.Sorted(maps.Keys(p.ByAPI)) {
		add("through "+api, p.ByAPI[api], len(p.ByAPI) > 1)
	}
	for _, key := range slices.Sorted(maps.Keys(p.ByDevice)) {
		add("on "+words.Clip(words.Device(r.Devices, key), 48), p.ByDevice[key], len(p.ByDevice) > 1)
	}
	for _, kind := range slices.Sorted(maps.Keys(p.ByKind)) {
		if snapshot.IsMemory(kind) {
			add(kind.String()+" memory", p.ByKind[kind], false)
		} else {
			add(kind.String()+" memory (apart from the total)", p.ByKind[kind], true)
		}
	}
	if p.Heap != nil {
		add("CPU heap (apart from the total)", *p.Heap, true)
	}
	if len(rows) > 1 {
		r.gap()
		r.table(2, []column{left, right, right, right, right}, rows)
	}
}

func (r *report) failures(p *snapshot.Process) {
	if len(p.Failures) > 0 {
		r.heading(2, "Failed calls")
	}
	for i := range p.Failures {
		f := &p.Failures[i]
		r.paragraph(2, plain, "* ", words.Failure(f, r.scope.Begin))
		r.stack(f.Stack, f.Origin)
		if !f.OutOfMemory || len(f.Holders) == 0 {
			continue
		}
		r.line(6, plain, "held on "+words.Device(r.Devices, f.Device)+" at "+r.moment(cmp.Or(f.StateAt, f.First))+":")
		rows := [][]string{{"PID", "TRACED", "DRIVER", "NAME"}}
		for _, h := range f.Holders {
			rows = append(rows, []string{strconv.Itoa(h.PID), r.tracedBy(&h), words.OptionalBytes(h.DriverBytes),
				words.Clip(h.Name, 40)})
		}
		r.table(8, []column{right, right, right, left}, rows)
	}
}

func (r *report) tracedBy(h *snapshot.Holder) string {
	if h.Traced == nil {
		return words.Unknown
	}
	certainty := snapshot.Exact
	if i := slices.IndexFunc(r.processes, func(p *snapshot.Process) bool { return p.ID == h.Process }); i >= 0 {
		certainty = r.processes[i].Certainty
	}
	return words.Bytes(*h.Traced, certainty)
}

func (r *report) devices() {
	if len(r.Devices) == 0 {
		return
	}
	rows := [][]string{{"", "HELD", "PEAK", "DRIVER", "CAPACITY"}}
	for _, d := range r.Devices {
		capacity := words.Unknown
		if d.TotalBytes > 0 {
			capacity = units.Bytes(d.TotalBytes)
		}
		rows = append(rows, []string{
			words.Clip(words.Device(r.Devices, d.Key), 60), words.Bytes(d.Memory.Outstanding, d.Certainty),
			words.Bytes(d.Memory.Peak, d.Certainty),
			words.OptionalBytes(d.DriverBytes), capacity,
		})
	}
	r.heading(0, "DEVICES")
	r.table(2, []column{left, right, right, right, right}, rows)
	for _, d := range r.Devices {
		for _, remark := range words.DeviceRemarks(r.Devices, &d) {
			r.paragraph(2, plain, "", remark)
		}
	}
}
