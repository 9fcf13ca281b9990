package loader

import (
	"time"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// A child has its probes from its fork, unless its library has this many idle processes.
const maxIdleAtFork = 32

func (t *tracker) forked(record *probes.BpfLifecycleRecord) {
	t.family.add(record.Ids)
	parent := t.processes[record.Head.Serial]
	if parent == nil || record.ChildSerial == 0 || t.processes[record.ChildSerial] != nil {
		return
	}
	forkedAt := record.Head.Time
	child := t.processOf(record.ChildSerial, record.Ids)
	child.hasAgent, child.unreadFile, child.bornSpared = parent.hasAgent, parent.unreadFile, parent.bornSpared
	child.bypasses, child.idleSince = parent.bypasses, forkedAt
	for _, u := range parent.uses {
		if inherited := t.addUse(child, u.verdict, u.where); inherited != nil {
			own := u.attached[usualHooks]
			inherited.mappedAt, inherited.inherited = u.mappedAt, own != nil && own.since < forkedAt
			inherited.finished = u.problem != nil
		}
	}
	// Without uprobe_multi, links take so long to go that a child on its way to an exec must get none.
	child.parked = child.waitsForUs() || crowded(child, t.idleByFile(), maxIdleAtFork)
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
		if u.Runtime && !u.judged && !child.waitsForUs() && child.spared == nil && (!u.inherited || t.links.sweptSince(u, forkedAt)) {
			t.beginTrial(child, u)
		}
	}
}
