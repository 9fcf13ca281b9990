package ledger

import (
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// A new peak only starts an epoch. Just before a site next changes, it notes its
// level for each peak that has come since its last change; a site that has not
// changed is still as the peak found it. So no event costs more with more sites.

// marks are what a site held at the peaks that it has a part in.
type marks struct {
	own     snapshot.Level // of its process's memory, pools or heap, by its tier
	joint   snapshot.Level
	pool    snapshot.Level
	backlog snapshot.Level // of its backlog, at the peak of the process's bound
}

func (b *Books) newEpoch() uint64 {
	b.epoch++
	return b.epoch
}

// mark must come before each change of a site's storage or backlog.
func (b *Books) mark(p *process, s *site) {
	if s.marked != b.epoch {
		b.catchUp(p, s, &s.marks)
		s.marked = b.epoch
	}
}

func (b *Books) marksOf(p *process, s *site) marks {
	m := s.marks
	b.catchUp(p, s, &m)
	return m
}

func (b *Books) catchUp(p *process, s *site, m *marks) {
	level := s.stored()
	if s.marked < p.peakEpochs[s.tier] {
		m.own = level
	}
	if s.marked < b.peakEpoch && s.inMemory() {
		if m.joint = level; p.exited {
			m.joint = snapshot.Level{}
		}
	}
	if s.pool != nil && s.marked < s.pool.peakEpoch {
		m.pool = level
	}
	if s.marked < p.backlog.epoch {
		m.backlog = s.queued
	}
}

// stored is the site's level as its account has it.
func (s *site) stored() snapshot.Level {
	return snapshot.Level{Objects: s.usage.Allocations - s.usage.Frees, Bytes: s.usage.Outstanding}
}

// moveOwnPeak marks a process's sites as they were just after some posting.
func (b *Books) moveOwnPeak(p *process, tier snapshot.Tier, peak uint64) {
	p.peakEpochs[tier] = b.newEpoch()
	for q := range b.journal.backTo(peak) {
		if s := p.siteNumbered(q.site); q.process == p.id && q.tier == tier && s != nil {
			b.mark(p, s)
			q.takeOut(&s.marks.own)
		}
	}
}

// moveJointPeak marks all sites as they were just after some posting.
func (b *Books) moveJointPeak(peak uint64) {
	b.peakEpoch = b.newEpoch()
	for q := range b.journal.backTo(peak) {
		p := b.processByID[q.process]
		if p == nil || !q.inMemory() {
			continue
		}
		if s := p.siteNumbered(q.site); s != nil {
			b.mark(p, s)
			q.takeOut(&s.marks.joint)
			continue
		}
		for _, s := range p.sites { // it had yet to exit
			if b.mark(p, s); s.inMemory() {
				s.marks.joint = s.stored()
			}
		}
	}
}

// takeOut undoes a posting's change to a level.
func (q *posting) takeOut(level *snapshot.Level) {
	level.Bytes -= uint64(q.change)
	if q.change > 0 {
		level.Objects--
	} else if q.change < 0 {
		level.Objects++
	}
}
