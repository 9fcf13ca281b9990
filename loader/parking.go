package loader

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/source/library"
)

// Each call goes through the links of every process that has its library, and data loaders
// start hundreds of workers that never call. So where a library has many such processes,
// they are parked: they keep only tripwires, which no call of another process meets.
const (
	idleAfter = time.Second
	// A parked process must race for its probes again. Forked children seldom call, so fewer of them keep theirs.
	maxIdleForked, maxIdle = 4, 16
	// trapSlack is how long after a trap the kernel's notice of it may be made.
	trapSlack = 2 * time.Millisecond
)

// isParked leaves out the files whose calls are few: a first call that is missed may be the only one.
func (t *tracker) isParked(p *process, u *use) bool {
	isHot := func(site library.Site) bool { return t.config.Table.Rows[site.Row].Deep }
	return p.parked && (p.asksFirst() || u.Runtime || slices.ContainsFunc(u.Sites, isHot))
}

// asksFirst reports whether a parked process needs no tripwires, since its agent asks for probes before it calls.
func (p *process) asksFirst() bool { return p.waitsForUs() && p.ids.Forked != 0 }

// isIdleChild reports whether a process is not worth listing for a library that it merely inherited.
func (p *process) isIdleChild() bool { return p.ids.Forked != 0 && p.idleSince != 0 }

// cleared is for a process that provably had not begun to use a runtime.
func (p *process) cleared() {
	if !p.called && !p.admitted && !p.doubted && p.idleSince == 0 && p.ids.Forked == 0 {
		p.idleSince = now()
	}
}

func (p *process) isIdle() bool {
	return p.idleSince != 0 && !p.parked && p.spared == nil && (p.ids.Forked != 0 || !p.doubted)
}

// idleByFile counts the idle processes that have links on each file.
func (t *tracker) idleByFile() map[inode]int {
	counts := map[inode]int{}
	for _, p := range t.processes {
		if p.isIdle() {
			countUses(p, counts, 1)
		}
	}
	return counts
}

func countUses(p *process, counts map[inode]int, step int) {
	for _, u := range p.uses {
		if own := u.attached[usualHooks]; own != nil && len(own.links) > 0 {
			counts[inodeOf(u.real)] += step
		}
	}
}

func crowded(p *process, idle map[inode]int, limit int) bool {
	return slices.ContainsFunc(p.uses, func(u *use) bool { return idle[inodeOf(u.real)] >= limit })
}

// toPark chooses among the idle, the oldest first.
func (t *tracker) toPark(at uint64) (chosen []*process) {
	var old []*process
	for _, p := range t.processes {
		if p.isIdle() && p.idleSince+uint64(idleAfter) <= at {
			old = append(old, p)
		}
	}
	slices.SortFunc(old, func(a, b *process) int { return int(a.Serial) - int(b.Serial) })
	idle := t.idleByFile()
	for _, p := range old {
		limit := maxIdle
		if p.ids.Forked != 0 {
			limit = maxIdleForked
		}
		if crowded(p, idle, limit+1) {
			countUses(p, idle, -1)
			chosen = append(chosen, p)
		}
	}
	return chosen
}

func (t *tracker) parkIdle() {
	// One at a time, so that new programs get their turn in between.
	if chosen := t.toPark(now()); len(chosen) > 0 {
		t.park(chosen[0])
		t.tasks.post(t.parkIdle)
	}
}

// isStarting reports whether a process has got as far as a driver or a vendor's library.
// That can take seconds without a hooked call, and an allocation will follow.
func (p *process) isStarting(seen evidence) bool {
	return slices.ContainsFunc(p.uses, func(u *use) bool {
		return (u.VendorOf != 0 || u.Runtime && u.Dispatches == 0) && !slices.Contains(seen.unopened, u.Device)
	})
}

func (t *tracker) park(p *process) {
	if p.ids.Forked == 0 && p.isStarting(t.gather(p)) {
		p.idleSince = 0
		return
	}
	p.parked = true
	t.cover(p)
	if slices.ContainsFunc(p.uses, func(u *use) bool { return u.failure != nil }) {
		for _, u := range p.uses {
			u.failure = nil
		}
		p.parked, p.idleSince = false, 0
		return
	}
	t.forgetReturnSites(p)
	for _, u := range p.uses {
		if t.isParked(p, u) {
			t.uncoverUse(p, u, false)
		}
	}
}

// wake gives a process its probes for good. One that was parked is tried: it may have called meanwhile.
func (t *tracker) wake(p *process) {
	if p.parked {
		for _, u := range p.uses {
			u.inherited, u.judged, u.failure = false, false, nil
		}
	}
	p.parked, p.idleSince = false, 0
	t.cover(p)
}

// unseenCall is for a process that has hit a tripwire, or a breakpoint of its parent's.
func (t *tracker) unseenCall(p *process, at uint64) {
	t.calledBy(p, at-uint64(trapSlack))
}

func (t *tracker) firstCall(p *process, at uint64) {
	p.called = true
	t.calledBy(p, at)
	t.voiceDoubts(p)
}

// calledBy tries the inherited libraries whose links were not whole at the time of a call.
func (t *tracker) calledBy(p *process, at uint64) {
	for _, u := range p.uses {
		if own := u.attached[usualHooks]; own == nil || own.since > at {
			u.inherited = false
		}
	}
	t.wake(p)
}
