package ledger

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

func (s schema) pool(item **pool) {
	c, l := s.Codec, made(item)
	wire.String(c, 1, &l.name)
	s.deviceID(2, &l.device)
	wire.Bool(c, 3, &l.deepOnly)
	wire.Bool(c, 4, &l.counted)
	s.account(5, &l.inUse)
	wire.Uint(c, 6, &l.unseen)
	wire.Uint(c, 7, &l.unseenAtPeak)
	wire.Bool(c, 8, &l.late)
	wire.Uint(c, 9, &l.reserved)
	wire.Uint(c, 10, &l.reservedPeak)
	wire.Uint(c, 11, &l.reservedAtPeak)
	s.figure(12, &l.reported)
	wire.Bool(c, 13, &l.estimated)
	s.time(14, &l.usedAt)
	wire.Uint(c, 15, &l.claimed)
}

// sitePools gives the pool of each pooled site, in order.
func (s schema) sitePools(n wire.Number, p *process) {
	pooled := slices.DeleteFunc(slices.Clone(p.sites), func(v *site) bool { return !v.pooled() })
	var numbers []uint32
	if !s.Reading() {
		for _, v := range pooled {
			numbers = append(numbers, p.poolNumber(v.pool))
		}
	}
	wire.List(s.Codec, n, &numbers, len(pooled), func(number *uint32) {
		wire.Uint(s.Codec, 1, number)
		s.Require(*number >= 1 && int(*number) <= len(p.pools), "pool of a site")
	})
	if s.Reading() && s.Require(len(numbers) == len(pooled), "number of pooled sites") {
		for i, v := range pooled {
			v.pool = p.pools[numbers[i]-1]
		}
	}
}

// fresh is stored as a count: they are the latest counted objects.
func (s schema) fresh(n wire.Number, p *process) {
	count := uint32(len(p.fresh))
	if wire.Uint(s.Codec, n, &count); !s.Reading() || !s.Require(count <= maxFresh, "number of fresh objects") {
		return
	}
	for i := slot(p.objects.count); i > 0 && len(p.fresh) < int(count); i-- {
		if o := p.objects.at(i); o.state == live && p.siteOf(o).inMemory() {
			p.fresh = append(p.fresh, i)
		}
	}
	slices.Reverse(p.fresh)
}

func (s schema) backlog(p *process) {
	c, l := s.Codec, &p.backlog
	wire.Uint(c, 1, &l.peak)
	s.time(2, &l.peakAt)
	s.level(3, &l.atPeak)
	wire.Each(c, 4, l.sorted(), func(e *backlogEntry) {
		wire.Uint(c, 1, &e.queue)
		s.Message(2, func() { s.part(p, &e.part) })
	}, func(e backlogEntry) {
		if v := p.siteNumbered(e.site); s.Require(v != nil && !p.exited, "site of a backlog") {
			// The limit on entries was applied when they were first made.
			entries := l.entries
			l.entries = 0
			s.b.enqueue(p, v, e.queue, e.Level)
			l.entries += entries
			s.Require(l.entries <= maxBacklogEntries+len(p.sites), "size of a backlog")
		}
	})
}

func (s schema) siteID(n wire.Number, p *process, id *uint32) {
	wire.Uint(s.Codec, n, id)
	s.Require(int(*id) <= len(p.sites), "site")
}

func (s schema) part(p *process, v *part) {
	s.siteID(1, p, &v.site)
	s.level(2, &v.Level)
}
