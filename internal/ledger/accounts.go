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

func (u *usage) allocate(now time.Duration, size uint64) {
	u.Allocations++
	u.Allocated += size
	if u.Outstanding += size; u.Outstanding > u.Peak {
		u.Peak, u.PeakAt = u.Outstanding, now
	}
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

// class says which accounts some storage counts in.
type class struct {
	kind    events.Kind
	api     apiIndex
	layered bool
}

func (c class) inAPI() bool    { return snapshot.IsMemory(c.kind) }
func (c class) inKind() bool   { return !c.layered }
func (c class) inMemory() bool { return c.inAPI() && !c.layered }

func (b *Books) postAllocation(p *process, s *site, o *object) {
	now, size, class := b.now, o.size, s.class
	api, kind, share, d := &p.byAPI[class.api], &p.byKind[class.kind], p.share(o.device), b.devices[o.device]
	b.journal.add(now, p.id, s.id, class, o.device, int64(size))
	s.usage.allocate(now, size)
	if class.inAPI() {
		api.allocate(now, size)
	}
	if class.inKind() {
		kind.allocate(now, size)
	}
	if !class.inMemory() {
		return
	}
	if share == nil {
		p.byDevice = append(p.byDevice, deviceShare{device: o.device})
		share = p.share(o.device)
	}
	share.allocate(now, size)
	p.memory.allocate(now, size)
	d.memory.allocate(now, size)
	b.total.allocate(now, size)
	b.recordLevels(p, d)
}

func (b *Books) postFree(p *process, s *site, o *object) {
	size, class := o.size, s.class
	api, kind, share, d := &p.byAPI[class.api], &p.byKind[class.kind], p.share(o.device), b.devices[o.device]
	o.posting = b.journal.add(b.now, p.id, s.id, class, o.device, -int64(size))
	s.usage.free(size, 1)
	if class.inAPI() {
		api.free(size, 1)
	}
	if class.inKind() {
		kind.free(size, 1)
	}
	if !class.inMemory() {
		return
	}
	share.free(size, 1)
	p.memory.free(size, 1)
	d.memory.free(size, 1)
	b.total.free(size, 1)
	b.recordLevels(p, d)
}

// postExit frees a process's share of a device everywhere but in its own books.
func (b *Books) postExit(p *process, share deviceShare) {
	size, count, d := share.usage.Outstanding, share.usage.Allocations-share.usage.Frees, b.devices[share.device]
	b.journal.add(b.now, p.id, 0, class{kind: events.KindDevice}, share.device, -int64(size))
	d.memory.free(size, count)
	b.total.free(size, count)
	d.memory.timeline.Record(b.now, d.memory.Outstanding, machineSpans)
	b.total.timeline.Record(b.now, b.total.Outstanding, machineSpans)
	if b.watch != nil {
		b.announce(p, d, 0)
	}
}

// Watch implements snapshot.Books.
func (b *Books) Watch(watch func(snapshot.Change)) { b.watch = watch }

func (b *Books) announce(p *process, d *device, processBytes uint64) {
	b.watch(snapshot.Change{Time: b.now, Process: p.id, Device: d.ID, ProcessBytes: processBytes, DeviceBytes: d.memory.Outstanding, TotalBytes: b.total.Outstanding})
}

func (b *Books) recordLevels(p *process, d *device) {
	now := b.now
	if b.watch == nil && p.memory.extend(now) && d.memory.extend(now) && b.total.extend(now) {
		return
	}
	p.memory.timeline.Record(b.now, p.memory.Outstanding, processSpans)
	d.memory.timeline.Record(b.now, d.memory.Outstanding, machineSpans)
	b.total.timeline.Record(b.now, b.total.Outstanding, machineSpans)
	if b.watch != nil {
		b.announce(p, d, p.memory.Outstanding)
	}
}

// cancelFree undoes postFree, and raises each peak to what it would have been had
// the object stayed while other threads allocated.
func (b *Books) cancelFree(p *process, s *site, o *object) {
	if !b.journal.cancel(o.posting) {
		p.gaps.add(b.now, events.Gap{Kind: events.GapTableFull, Count: 1, Detail: "a release failed too late to correct the peak, which may be too low"})
	}
	restore := func(u *usage, counts func(*posting) bool) {
		u.unfree(o.size)
		b.journal.correctPeak(u, o.posting, b.now, counts)
	}
	own := func(q *posting) bool { return q.process == p.id }
	restore(&s.usage, func(q *posting) bool { return own(q) && q.site == s.id })
	if s.inAPI() {
		restore(&p.byAPI[s.api], func(q *posting) bool { return own(q) && q.inAPI() && q.api == s.api })
	}
	if s.inKind() {
		restore(&p.byKind[s.kind], func(q *posting) bool { return own(q) && q.inKind() && q.kind == s.kind })
	}
	if !s.inMemory() {
		return
	}
	d := b.devices[o.device]
	restore(p.share(o.device), func(q *posting) bool { return own(q) && q.inMemory() && q.device == o.device })
	restore(&p.memory.usage, func(q *posting) bool { return own(q) && q.inMemory() })
	restore(&d.memory.usage, func(q *posting) bool { return q.inMemory() && q.device == o.device })
	restore(&b.total.usage, (*posting).inMemory)
	b.recordLevels(p, d)
}
