package ledger

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// pool is one pool of a process on one device.
type pool struct {
	name     string
	device   events.DeviceID
	deepOnly bool // its blocks are watched only after a Deep
	counted  bool // it is the runtime's own, and its blocks are the process's memory

	inUse account
	// unseen is the part of inUse that only the pool's levels tell of.
	unseen, unseenAtPeak uint64
	late                 bool
	peakEpoch            uint64

	reserved, reservedPeak, reservedAtPeak uint64
	reported                               figure // reserved, at the latest level
	claimed                                uint64 // the part of reserved that is in known segments
	estimated                              bool   // some of the rest may have been given back since the pool's last call
	usedAt                                 time.Duration
}

// runtimePool ends the name of an API's own pool.
const runtimePool = "_async"

// pool finds or adds the pool of a type on a device. It returns nil without room.
func (b *Books) pool(p *process, id events.TypeID, device events.DeviceID) *pool {
	t := &b.types[id]
	name := t.Pool
	if name == "" {
		name = b.apis[t.api] + runtimePool
	}
	if found := p.poolNamed(name, device); found != nil || len(p.pools) >= maxPools {
		return found
	}
	p.pools = append(p.pools, &pool{name: name, device: device, deepOnly: t.Deep, counted: t.Pool == ""})
	return p.pools[len(p.pools)-1]
}

func (p *process) poolNamed(name string, device events.DeviceID) *pool {
	for _, l := range p.pools {
		if l.device == device && l.name == name {
			return l
		}
	}
	return nil
}

func (p *process) watches(l *pool) bool { return !l.deepOnly || p.deep || l.inUse.Allocations > 0 }

func (b *Books) enterPool(p *process, s *site, o *object) {
	if s.inside() {
		p.claimFor(s.pool, o.handle)
	}
	b.changePool(p, s.pool, s, func(u *usage) { u.add(o.size, 1) })
}

func (b *Books) leavePool(p *process, s *site, o *object) {
	b.changePool(p, s.pool, s, func(u *usage) { u.free(o.size, 1) })
}

func (b *Books) reenterPool(p *process, s *site, o *object) {
	b.changePool(p, s.pool, s, func(u *usage) { u.unfree(o.size) })
}

// changePool changes what is in use in a pool. It takes no site for a level.
func (b *Books) changePool(p *process, l *pool, s *site, change func(*usage)) {
	if l.usedAt = b.now; l.estimated {
		l.reserved, l.estimated = l.reported.bytes, false // or a level follows
	}
	if change(&l.inUse.usage); l.inUse.notePeak(b.now) {
		l.peakEpoch, l.unseenAtPeak, l.reservedAtPeak = b.newEpoch(), l.unseen, l.reserved
	}
	l.inUse.timeline.Record(b.now, l.inUse.Outstanding, processSpans)
	if l.counted {
		return
	}
	if change(&p.inUse); p.inUse.notePeak(b.now) {
		p.peakEpochs[snapshot.TierInside] = b.newEpoch()
	}
	if s != nil {
		b.announce(p, s, b.devices[l.device])
	}
}

// levelPool takes the pool's own word for its totals.
func (b *Books) levelPool(p *process, e *events.Event) {
	if e.Size > maxSize || e.Offset > maxSize {
		b.addGap(p, events.GapUnknownSize, "a pool's total larger than any address space was left out")
		return
	}
	l := b.pool(p, e.Type, b.knownDevice(e.Device))
	if l == nil {
		b.overflow(p, "too many pools: the newest were left out")
		return
	}
	if !p.claimRise(l, e.Offset) {
		p.fresh = p.fresh[:0] // or every level would search them again
	}
	l.reported, l.estimated, l.usedAt = figure{e.Offset, true}, false, b.now
	l.reserve(e.Offset)
	if l.inUse.PeakAt == b.now && l.inUse.Peak == l.inUse.Outstanding {
		l.reservedAtPeak = l.reserved // the level follows the block that made the peak
	}
	seen := l.inUse.Outstanding - l.unseen
	if e.Size < seen {
		b.addGap(p, events.GapLostEvents, poolShrank)
	}
	before, unseen := l.unseen, e.Size-min(e.Size, seen)
	if unseen == before {
		return
	}
	l.unseen, l.late = unseen, true
	b.changePool(p, l, nil, func(u *usage) {
		u.add(unseen-min(unseen, before), 0)
		u.free(before-min(unseen, before), 0)
	})
}

func (l *pool) reserve(bytes uint64) { l.reserved, l.reservedPeak = bytes, max(l.reservedPeak, bytes) }

// reservedNow allows for segments that were never seen.
func (l *pool) reservedNow() uint64 { return max(l.reserved, l.inUse.Outstanding) }

func (b *Books) viewPools(view *snapshot.Process, p *process, timelines bool) {
	for _, l := range p.pools {
		pool := snapshot.Pool{
			Name: l.name, Device: b.devices[l.device].Key, Reserved: l.reservedNow(), ReservedPeak: max(l.reservedPeak, l.inUse.Peak),
		}
		if p.watches(l) {
			pool.InUse, pool.Unseen, pool.UnseenAtPeak, pool.Late = new(snapshot.Usage(l.inUse.usage)), l.unseen, l.unseenAtPeak,
				l.late
			pool.ReservedKnown = !l.estimated && l.reserved >= l.inUse.Outstanding &&
				(l.reported.known || !l.counted && len(p.gaps) == 0)
			pool.ReservedAtPeak = max(l.reservedAtPeak, l.inUse.Peak)
			if !p.exited {
				pool.Growth, _ = l.inUse.timeline.Growth(b.now)
			}
			if timelines {
				pool.Timeline = l.inUse.timeline.Points(b.endOf(p))
			}
			if !l.counted {
				view.InUse = new(snapshot.Usage(p.inUse))
			}
		}
		view.Pools = append(view.Pools, pool)
	}
}

// poolNumber is a pool's place in its process, from 1, or 0 for nil.
func (p *process) poolNumber(l *pool) uint32 { return uint32(slices.Index(p.pools, l) + 1) }
