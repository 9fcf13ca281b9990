package ledger

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Whole says whether an Excerpt has all of a process. It is asked once for each, in
// order of appearance, before anything is rewritten.
type Whole func(id events.ProcessID, identity *events.Process, exited bool) bool

// Rewrite is given every text of an Excerpt, as the detail that it came in, and must
// not change that. It returns a detail of the same type, or nil to drop it. The holders
// at a failure come as process 0's, with only a PID and a name.
type Rewrite func(events.ProcessID, events.Detail) events.Detail

// Excerpt is Books.Excerpt for a checkpoint.
func Excerpt(checkpoint *events.Checkpoint, whole Whole, rewrite Rewrite) (*events.Checkpoint, error) {
	b := New()
	if err := b.restore(checkpoint.State); err != nil {
		return nil, fmt.Errorf("make an excerpt: %w", err)
	}
	return b.Excerpt(whole, rewrite), nil
}

// CheckpointOf is the Excerpt of some processes, with nothing of any other but their
// names and figures as holders at a failure.
func (b *Books) CheckpointOf(chosen []events.ProcessID) *events.Checkpoint {
	wanted := map[events.ProcessID]bool{0: true}
	for _, id := range chosen {
		wanted[id] = true
	}
	return b.Excerpt(
		func(id events.ProcessID, _ *events.Process, _ bool) bool { return wanted[id] },
		func(id events.ProcessID, detail events.Detail) events.Detail {
			if wanted[id] {
				return detail
			}
			return nil
		})
}

// Excerpt returns a checkpoint as if only some processes had been traced, and leaves the
// books as they are. Any other that is alive keeps only its identity, its total and the
// driver's figures; it goes altogether if its identity is dropped.
func (b *Books) Excerpt(whole Whole, rewrite Rewrite) *events.Checkpoint {
	chosen := map[events.ProcessID]bool{}
	for _, p := range b.processes {
		if whole(p.id, new(p.identity), p.exited) {
			chosen[p.id] = true
		}
	}
	x := excerpt{Books: new(*b), rewrite: rewrite}
	x.rewriteTrace()
	x.processes = nil
	for _, p := range b.processes {
		if chosen[p.id] {
			x.processes = append(x.processes, x.wholeProcess(p))
		} else if !p.exited {
			x.addOutline(p)
		}
	}
	x.commonStacks = new(x.stacksOf(0, b.commonStacks, x.usedStacks(len(chosen) == len(b.processes))))
	if len(chosen) < len(b.processes) {
		x.leaveOutOthers(chosen)
	}
	return x.Checkpoint()
}

// excerpt is a shallow copy of the books, which replaces whatever it would change.
type excerpt struct {
	*Books
	rewrite Rewrite
}

// rewritten returns the zero value for a detail that is dropped.
func rewritten[T any, D interface {
	*T
	events.Detail
}](x *excerpt, id events.ProcessID, value T) (result T, kept bool) {
	if detail, ok := x.rewrite(id, D(&value)).(D); ok && detail != nil {
		return *detail, true
	}
	return result, false
}

func (x *excerpt) rewriteTrace() {
	x.start, _ = rewritten(x, 0, x.start)
	libraries, _ := rewritten(x, 0, events.Libraries{Paths: x.libraries})
	x.libraries, x.gaps, x.jointGaps = libraries.Paths, x.rewriteGaps(0, x.gaps), x.rewriteGaps(0, x.jointGaps)
	x.devices = slices.Clone(x.devices)
	for i, d := range x.devices {
		if d == nil {
			continue
		}
		x.devices[i] = new(*d)
		if d.ID != 0 {
			x.devices[i].Device, _ = rewritten(x, 0, d.Device)
			x.devices[i].ID = d.ID
		}
	}
}

func (x *excerpt) rewriteGaps(id events.ProcessID, gaps gapList) (result gapList) {
	for _, gap := range gaps {
		if text, kept := rewritten(x, id, gap.Gap); kept {
			result.add(gap.last, text)
		}
	}
	return result
}

func (x *excerpt) wholeProcess(original *process) *process {
	p := new(*original)
	p.identity, _ = rewritten(x, p.id, p.identity)
	p.gaps = x.rewriteGaps(p.id, p.gaps)
	if len(p.survivors) > 0 {
		survivors, _ := rewritten(x, p.id, events.Survivors{Children: p.survivors})
		p.survivors = survivors.Children
	}
	p.stacks = x.stacksOf(p.id, &original.stacks, nil)
	p.failures = slices.Clone(p.failures)
	for i := range p.failures {
		f := &p.failures[i]
		f.Failure, _ = rewritten(x, p.id, f.Failure)
		holders := f.state.holders
		f.state.holders = nil
		for _, h := range holders {
			if identity, kept := rewritten(x, 0, events.Process{PID: h.pid, Name: h.name}); kept {
				h.pid, h.name = identity.PID, identity.Name
				f.state.holders = append(f.state.holders, h)
			}
		}
	}
	return p
}

func (x *excerpt) addOutline(original *process) {
	if identity, kept := rewritten(x, original.id, original.identity); kept {
		from := &original.driver
		driver := driverView{uses: from.uses, namedAt: from.namedAt, current: from.current, timeline: from.timeline, work: from.work}
		x.processes = append(x.processes, &process{id: original.id, identity: identity, driver: driver, told: original.held()})
	}
}

// usedStacks returns the stacks that the excerpt's processes refer to, or nil for all.
func (x *excerpt) usedStacks(all bool) map[events.StackID]bool {
	if all || len(x.commonStacks.stacks) == 0 {
		return nil
	}
	used := map[events.StackID]bool{}
	for _, p := range x.processes {
		p.visitStacks(func(id events.StackID) { used[id] = true })
	}
	return used
}

// stacksOf rewrites the wanted stacks of a table, or all if that is nil.
func (x *excerpt) stacksOf(owner events.ProcessID, from *stackTable, wanted map[events.StackID]bool) (table stackTable) {
	for _, id := range from.ids() {
		if wanted != nil && !wanted[id] {
			continue
		}
		if stack, kept := rewritten(x, owner, from.stack(id)); kept {
			stack.ID = id
			table.add(&stack)
		}
	}
	return table
}

// leaveOutOthers works the totals out again.
func (x *excerpt) leaveOutOthers(chosen map[events.ProcessID]bool) {
	x.calls, x.forgotten, x.forgottenUntidy, x.jointGaps, x.refusedStacks = 0, 0, 0, nil, min(x.refusedStacks, 1)
	x.lostEvents = x.gaps.lostEvents()
	var bound uint64
	for _, p := range x.processes {
		x.calls, x.lostEvents = x.calls+p.calls, x.lostEvents+p.gaps.lostEvents()
		bound += max(p.backlog.peak, p.memory.Peak)
	}
	if !slices.ContainsFunc(x.processes, func(p *process) bool { return p.backlog.peak > 0 }) {
		bound = 0
	}
	x.backlog.peak = min(x.backlog.peak, bound)
	for i := range x.journal.postings {
		if q := &x.journal.postings[i]; !chosen[q.process] {
			*q = posting{}
		}
	}
	allocations := x.total.Allocations
	exact, highest := x.addUp(&x.total, func(p *process) *usage { return &p.memory.usage })
	if x.total.Allocations != allocations {
		x.markJointPeak(highest)
	}
	for _, d := range x.devices {
		if d != nil {
			sure, _ := x.addUp(&d.memory, func(p *process) *usage { return p.share(d.ID) })
			exact = exact && sure
		}
	}
	if !exact {
		x.jointGaps.add(x.now, events.Gap{
			Kind: events.GapLateAttach, Count: 1,
			Detail: "the joint peak of these processes before the recording is not known; each one's own figures are",
		})
	}
}

// addUp makes an account the sum of the processes' parts in it. Their joint peak lies
// between the highest of theirs and the sum of theirs; addUp takes the lower bound, and
// reports whether the upper one is the same. highest is nil if the peak is now.
func (x *excerpt) addUp(whole *account, part func(*process) *usage) (exact bool, highest *process) {
	var sum account
	var sumOfPeaks uint64
	for _, p := range x.processes {
		u := part(p)
		if u == nil {
			continue
		}
		sum.add(u.Allocated, u.Allocations)
		if p.exited {
			sum.free(u.Allocated, u.Allocations)
		} else {
			sum.free(u.Freed, u.Frees)
		}
		if sumOfPeaks += u.Peak; u.Peak > sum.Peak {
			sum.Peak, sum.PeakAt, highest = u.Peak, u.PeakAt, p
		}
	}
	if sum.notePeak(x.now) {
		highest = nil
	}
	if sum.Allocations == whole.Allocations {
		return true, nil // nobody else had a part in it
	}
	if highest != nil && highest.memory.Allocations == sum.Allocations {
		sum.timeline = highest.memory.timeline
		sum.timeline.Past = slices.Clone(sum.timeline.Past)
	}
	if highest != nil && highest.exited && highest.memory.Allocations == sum.Allocations {
		sum.timeline.Record(highest.exitedAt, 0, machineSpans)
	}
	sum.timeline.Record(x.now, sum.Outstanding, machineSpans)
	exact = sum.Peak == min(sumOfPeaks, whole.Peak)
	*whole = sum
	return exact, highest
}

// markJointPeak makes the joint peak that of one process or, if that is nil, the present.
func (x *excerpt) markJointPeak(highest *process) {
	for _, p := range x.processes {
		p.sites = slices.Clone(p.sites)
		for i, original := range p.sites {
			s := new(*original)
			x.mark(p, s)
			s.marks.joint = snapshot.Level{}
			if s.inMemory() && p == highest {
				s.marks.joint = s.marks.own
			} else if s.inMemory() && highest == nil && !p.exited {
				s.marks.joint = s.stored()
			}
			p.sites[i] = s
		}
	}
}
