package ledger

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/ledger/timeline"
)

type usage snapshot.Usage

// account is a usage with its history.
type account struct {
	usage
	timeline timeline.Timeline
}

func (a *account) extend(now time.Duration) bool { return a.timeline.Extend(now, a.Outstanding) }

// allocate reports whether it made a new peak.
func (u *usage) allocate(now time.Duration, size uint64) bool {
	u.add(size, 1)
	return u.notePeak(now)
}

func (u *usage) add(size, count uint64) {
	u.Allocations += count
	u.Allocated += size
	u.Outstanding += size
}

func (u *usage) notePeak(now time.Duration) bool {
	if u.Outstanding <= u.Peak {
		return false
	}
	u.Peak, u.PeakAt = u.Outstanding, now
	return true
}

func (u *usage) free(size, count uint64) {
	u.Frees += count
	u.Freed += size
	u.Outstanding -= size
}

func (u *usage) unfree(size uint64) {
	u.Frees--
	u.Freed -= size
	u.Outstanding += size
}

func (b *Books) postAllocation(p *process, s *site, o *object) {
	now, size, class := b.now, o.size, s.class
	b.mark(p, s)
	s.usage.allocate(now, size)
	if class.pooled() {
		if b.enterPool(p, s, o); class.inside() {
			return
		}
	}
	b.journal.add(now, p.id, s.id, class, o.device, int64(size))
	if class.inAPI() {
		p.byAPI[class.api].allocate(now, size)
	}
	if class.inKind() && p.byKind[class.kind].allocate(now, size) && class.tier == snapshot.TierHeap {
		p.peakEpochs[snapshot.TierHeap] = b.newEpoch()
	}
	if !class.inMemory() {
		return
	}
	share, d := p.share(o.device), b.devices[o.device]
	if share == nil {
		p.byDevice = append(p.byDevice, deviceShare{device: o.device})
		share = p.share(o.device)
	}
	share.allocate(now, size)
	d.memory.allocate(now, size)
	if p.memory.allocate(now, size) {
		p.peakEpochs[snapshot.TierCounted] = b.newEpoch()
	}
	if b.total.allocate(now, size) {
		b.peakEpoch = b.newEpoch()
	}
	if b.backlog.bytes > 0 {
		b.raiseBounds(p)
	}
	b.recordLevels(p, s, d)
}

func (b *Books) postFree(p *process, s *site, o *object) {
	size, class := o.size, s.class
	b.mark(p, s)
	s.usage.free(size, 1)
	if class.pooled() {
		if b.leavePool(p, s, o); class.inside() {
			return
		}
	}
	o.posting = b.journal.add(b.now, p.id, s.id, class, o.device, -int64(size))
	if class.inAPI() {
		p.byAPI[class.api].free(size, 1)
	}
	if class.inKind() {
		p.byKind[class.kind].free(size, 1)
	}
	if !class.inMemory() {
		return
	}
	d := b.devices[o.device]
	p.share(o.device).free(size, 1)
	p.memory.free(size, 1)
	d.memory.free(size, 1)
	b.total.free(size, 1)
	p.fresh = p.fresh[:0]
	if len(p.pools) > 0 {
		p.giveBack(s, o)
	}
	b.recordLevels(p, s, d)
}

// postExit frees a process's share of a device everywhere but in its own books.
func (b *Books) postExit(p *process, share deviceShare) {
	size, count, d := share.usage.Outstanding, share.usage.Allocations-share.usage.Frees, b.devices[share.device]
	b.journal.add(b.now, p.id, 0, classOf(events.KindDevice, 0, 0, false), share.device, -int64(size))
	d.memory.free(size, count)
	b.total.free(size, count)
	d.memory.timeline.Record(b.now, d.memory.Outstanding, machineSpans)
	b.total.timeline.Record(b.now, b.total.Outstanding, machineSpans)
	b.announce(p, nil, d)
}

// Watch adds a function to those that are called after each change of counted
// memory, or of what is in use inside a pool.
func (b *Books) Watch(watch func(snapshot.Change)) { b.watchers = append(b.watchers, watch) }

// announce takes no site at an exit.
func (b *Books) announce(p *process, s *site, d *device) {
	if len(b.watchers) == 0 {
		return
	}
	change := snapshot.Change{
		Time: b.now, Process: p.id, Device: d.ID, DeviceBytes: d.memory.Outstanding, TotalBytes: b.total.Outstanding,
		Tier: snapshot.TierCounted,
	}
	if s != nil {
		change.ProcessBytes, change.Tier = p.memory.Outstanding, s.tier
		change.Site, change.SiteBytes = snapshot.SiteID(s.id), s.usage.Outstanding
	}
	for _, watch := range b.watchers {
		watch(change)
	}
}

func (b *Books) recordLevels(p *process, s *site, d *device) {
	now := b.now
	if len(b.watchers) == 0 && p.memory.extend(now) && d.memory.extend(now) && b.total.extend(now) {
		return
	}
	p.memory.timeline.Record(now, p.memory.Outstanding, processSpans)
	d.memory.timeline.Record(now, d.memory.Outstanding, machineSpans)
	b.total.timeline.Record(now, b.total.Outstanding, machineSpans)
	b.announce(p, s, d)
}

// cancelFree undoes postFree, and raises each peak to what it would have been had
// the object stayed while other threads allocated.
func (b *Books) cancelFree(p *process, s *site, o *object) {
	b.mark(p, s)
	s.usage.unfree(o.size)
	if s.pooled() {
		b.reenterPool(p, s, o)
	}
	if s.inside() {
		s.usage.notePeak(b.now)
		return
	}
	if !b.journal.cancel(o.posting) {
		b.overflow(p, "a release failed too late to correct the peak, which may be too low")
	}
	correct := func(u *usage, counts func(*posting) bool) (peak uint64, moved bool) {
		u.unfree(o.size)
		return b.journal.correctPeak(u, o.posting, b.now, counts)
	}
	own := func(q *posting) bool { return q.process == p.id }
	b.journal.correctPeak(&s.usage, o.posting, b.now, func(q *posting) bool { return own(q) && q.site == s.id })
	if s.inAPI() {
		correct(&p.byAPI[s.api], func(q *posting) bool { return own(q) && q.inAPI() && q.api == s.api })
	}
	if s.inKind() {
		peak, moved := correct(&p.byKind[s.kind], func(q *posting) bool { return own(q) && q.inKind() && q.kind == s.kind })
		if moved && s.tier == snapshot.TierHeap {
			b.moveOwnPeak(p, s.tier, peak)
		}
	}
	if !s.inMemory() {
		return
	}
	d := b.devices[o.device]
	correct(p.share(o.device), func(q *posting) bool { return own(q) && q.inMemory() && q.device == o.device })
	correct(&d.memory.usage, func(q *posting) bool { return q.inMemory() && q.device == o.device })
	if peak, moved := correct(&p.memory.usage, func(q *posting) bool { return own(q) && q.inMemory() }); moved {
		b.moveOwnPeak(p, s.tier, peak)
	}
	if peak, moved := correct(&b.total.usage, (*posting).inMemory); moved {
		b.moveJointPeak(peak)
	}
	p.fresh = p.fresh[:0]
	p.takeAgain(s, o)
	b.raiseBounds(p)
	b.recordLevels(p, s, d)
}
