package ledger

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
)

// Keep implements snapshot.Books.
func (b *Books) Keep(keep []events.ProcessID) {
	others := slices.DeleteFunc(slices.Clone(b.processes), func(p *process) bool { return slices.Contains(keep, p.id) })
	for _, p := range others {
		if !p.exited {
			b.dropObjects(p)
		}
	}
	b.forget(others)
	b.calls, b.forgotten = 0, 0
	for _, p := range b.processes {
		b.calls += p.calls
	}
	for i := range b.journal.postings {
		if q := &b.journal.postings[i]; b.processByID[q.process] == nil {
			q.change = 0
		}
	}
	exact := b.addUp(&b.total, func(p *process) *usage { return &p.memory.usage })
	for _, d := range b.devices {
		if d != nil && !b.addUp(&d.memory, func(p *process) *usage { return p.share(d.ID) }) {
			exact = false
		}
	}
	if !exact {
		b.gaps.add(b.now, events.Gap{Kind: events.GapLateAttach, Count: 1, Detail: "the joint peak of these processes before now is not known; each one's own figures are"})
	}
}

// addUp makes an account the sum of the processes' parts in it. Their joint peak
// lies between the highest of theirs and the sum of theirs; addUp takes the lower
// bound, and reports whether the upper one is the same.
func (b *Books) addUp(whole *account, part func(*process) *usage) (exact bool) {
	var sum account
	var sumOfPeaks uint64
	for _, p := range b.processes {
		u := part(p)
		if u == nil {
			continue
		}
		sum.Allocations, sum.Allocated, sum.Outstanding = sum.Allocations+u.Allocations, sum.Allocated+u.Allocated, sum.Outstanding+u.Allocated
		if p.exited {
			sum.free(u.Allocated, u.Allocations)
		} else {
			sum.free(u.Freed, u.Frees)
		}
		if sumOfPeaks += u.Peak; u.Peak > sum.Peak {
			sum.Peak, sum.PeakAt = u.Peak, u.PeakAt
		}
	}
	if sum.Outstanding > sum.Peak {
		sum.Peak, sum.PeakAt = sum.Outstanding, b.now
	}
	if sum.Allocations == whole.Allocations {
		return true // nobody else had a part in it
	}
	if len(b.processes) == 1 && b.processes[0].memory.usage == sum.usage {
		sum.timeline = b.processes[0].memory.timeline
		sum.timeline.Past = slices.Clone(sum.timeline.Past)
	}
	sum.timeline.Record(b.now, sum.Outstanding, machineSpans)
	exact = sum.Peak == min(sumOfPeaks, whole.Peak)
	*whole = sum
	return exact
}
