package loader

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// Each call goes through the links of every process that has its library, and data loaders
// fork hundreds of children that never call. So where a library has many such children,
// they are parked: they keep only tripwires, which no call of another process meets.
const (
	// A child has its probes from its fork, unless its library has this many idle ones.
	maxIdleAtFork = 32
	// After idleAfter, all but maxIdle of them are parked.
	maxIdle   = 4
	idleAfter = time.Second
	// trapSlack is how long after a trap the kernel's notice of it may be made.
	trapSlack = 2 * time.Millisecond
)

func (t *tracker) forked(record *probes.BpfLifecycleRecord) {
	t.family.add(record.Ids)
	parent := t.processes[record.Head.Serial]
	if parent == nil || record.ChildSerial == 0 || t.processes[record.ChildSerial] != nil {
		return
	}
	forkedAt := record.Head.Time
	child := t.processOf(record.ChildSerial, record.Ids)
	child.hasAgent, child.unreadFile, child.bornSpared, child.idleSince = parent.hasAgent, parent.unreadFile, parent.bornSpared, forkedAt
	for _, u := range parent.uses {
		if inherited := t.addUse(child, u.verdict, u.where); inherited != nil {
			own := u.attached[usualHooks]
			inherited.mappedAt, inherited.inherited = u.mappedAt, own != nil && own.since < forkedAt
			inherited.finished = u.problem != nil
		}
	}
	// Without uprobe_multi, links take so long to go that a child on its way to an exec must get none.
	child.parked = child.hasAgent || crowded(child, t.idleByFile(), maxIdleAtFork)
	if t.kernel.multi {
		t.coverChild(child, forkedAt)
	} else {
		time.AfterFunc(100*time.Millisecond, func() { t.tasks.post(func() { t.coverChild(child, forkedAt) }) })
	}
	for _, u := range parent.uses {
		if own := u.attached[privateHooks]; own != nil && t.kernel.multi {
			t.sweep(parent, u, privateHooks)
		}
	}
}

// coverChild also tries a child whose inherited breakpoints may have gone before its own came.
func (t *tracker) coverChild(child *process, forkedAt uint64) {
	if t.processes[child.Serial] != child {
		return
	}
	t.cover(child)
	for _, u := range child.uses {
		if u.Runtime && !u.judged && !child.hasAgent && child.spared == nil && (!u.inherited || t.links.sweptSince(u, forkedAt)) {
			t.beginTrial(child, u)
		}
	}
}

func (p *process) isIdle() bool { return p.idleSince != 0 && !p.parked && p.spared == nil }

// idleByFile counts the idle children that have links on each file.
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
		if crowded(p, idle, maxIdle+1) {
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

func (t *tracker) park(p *process) {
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
		t.uncoverUse(p, u, false)
	}
}

// wake gives a child its probes for good. One that was parked is tried: it may have called meanwhile.
func (t *tracker) wake(p *process) {
	if p.parked {
		for _, u := range p.uses {
			u.inherited, u.judged, u.failure = false, false, nil
		}
	}
	p.parked, p.idleSince = false, 0
	t.cover(p)
}

// unseenCall is for a child that has hit a tripwire, or a breakpoint of its parent's.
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
