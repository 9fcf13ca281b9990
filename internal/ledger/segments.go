package ledger

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// A pool says nothing when it gives a segment back to the runtime. So the ledger
// finds out which counted objects are its segments when it takes them, just before
// the block that needed them.

// maxFresh is enough for a card's worth of the smallest segments that PyTorch maps at once.
const maxFresh = 1 << 14

// noteFresh adds to the counted objects made since the last was freed.
func (p *process) noteFresh(i slot) {
	if len(p.fresh) >= maxFresh {
		p.fresh = p.fresh[:copy(p.fresh, p.fresh[len(p.fresh)-maxFresh/2:])]
	}
	p.fresh, p.freshMapping = append(p.fresh, i), addressRange{}
}

type addressRange struct{ start, size uint64 }

func (r addressRange) contains(address uint64) bool { return address-r.start < r.size }

// noteMapping follows the making of an object that is no storage.
func (p *process) noteMapping(o *object) {
	if len(p.fresh) > 0 && o.parent == p.fresh[len(p.fresh)-1] {
		p.freshMapping = addressRange{o.handle, o.size}
	}
}

func (l *pool) mayTake(o *object) bool {
	return o.flags&isSegment == 0 && (o.device == l.device || o.device == anyDevice || l.device == anyDevice)
}

func (p *process) claim(l *pool, o *object) {
	o.flags |= isSegment
	p.siteOf(o).reserves = l.name
	l.claimed += o.size
	l.reserve(l.reserved + o.size)
}

func (o *object) contains(address uint64) bool {
	return addressRange{o.handle, o.size}.contains(address)
}

// claimFor takes one of the latest objects for a segment, if a new block lies in it.
// A pool that grows back to its last level sends no other, so that is tried too.
func (p *process) claimFor(l *pool, block uint64) {
	const latest = 4
	if len(p.fresh) == 0 || p.objects.at(p.fresh[len(p.fresh)-1]).created <= l.usedAt {
		return
	}
	for _, i := range p.fresh[max(0, len(p.fresh)-latest):] {
		if o := p.objects.at(i); l.mayTake(o) && o.contains(block) {
			p.claim(l, o)
			return
		}
	}
	p.claimRise(l, l.reported.bytes)
	if o := p.objects.at(p.fresh[len(p.fresh)-1]); !l.reported.known && l.mayTake(o) && p.freshMapping.contains(block) {
		p.claim(l, o)
	}
}

// claimRise takes the latest objects for segments, if they are just what the pool has
// grown by: physical memory that is mapped into a reserved range has no address. It
// reports false if it has searched in vain.
func (p *process) claimRise(l *pool, reserved uint64) bool {
	first, sum := len(p.fresh), l.reserved
	for first > 0 && sum < reserved && l.mayTake(p.objects.at(p.fresh[first-1])) {
		first--
		sum += p.objects.at(p.fresh[first]).size
	}
	if sum != reserved {
		return first == len(p.fresh)
	}
	for _, i := range p.fresh[first:] {
		p.claim(l, p.objects.at(i))
	}
	return true
}

// poolOfSegment returns nil for an object that is no segment.
func (p *process) poolOfSegment(s *site, o *object) *pool {
	if o.flags&isSegment == 0 {
		return nil
	}
	if l := p.poolNamed(s.reserves, o.device); l != nil {
		return l
	}
	if i := slices.IndexFunc(p.pools, func(l *pool) bool { return l.name == s.reserves }); i >= 0 {
		return p.pools[i]
	}
	return nil
}

// giveBack follows the free of a counted object.
func (p *process) giveBack(s *site, o *object) {
	if l := p.poolOfSegment(s, o); l != nil {
		l.reserved, l.claimed = l.reserved-min(l.reserved, o.size), l.claimed-min(l.claimed, o.size)
		return
	}
	for _, l := range p.pools {
		if l.device == o.device && l.doubt() && len(p.gaps) == 0 {
			l.reserved = min(l.reserved, p.share(o.device).Outstanding)
		}
	}
}

// giveBackUnknown follows the release of storage that is older than the trace.
func (p *process) giveBackUnknown() {
	for _, l := range p.pools {
		l.doubt()
	}
}

// doubt follows a free that is of no known segment, and reports whether it may have been
// of another.
func (l *pool) doubt() bool {
	l.estimated = l.estimated || l.reported.known && l.reserved > l.claimed
	return l.estimated
}

// takeAgain undoes giveBack.
func (p *process) takeAgain(s *site, o *object) {
	if l := p.poolOfSegment(s, o); l != nil {
		p.claim(l, o)
	}
}

// fitPools follows a sample, which is all that bounds a pool whose segments are older than the trace.
func (p *process) fitPools(now time.Duration) {
	for _, l := range p.pools {
		if held := p.driver.on(l.device); l.estimated && held.known && now-l.usedAt > driverLag {
			l.reserved = min(l.reserved, held.bytes)
		}
	}
}

// pin is a site's blocks in mostly empty segments.
type pin struct {
	part
	segments, pinned uint64
}

// pins finds the sites whose blocks keep a pool's mostly empty segments.
func (p *process) pins(l *pool) []pin {
	bySite := map[uint32]pin{}
	for segment, parts := range p.blocksBySegment(l) {
		sorted := sortedParts(parts)
		used := sum(sorted)
		if used >= segment.size/2 {
			continue
		}
		for i, part := range sorted {
			found := bySite[part.site]
			found.site, found.Level = part.site, plus(found.Level, part.Level)
			if found.segments++; i == 0 {
				found.pinned += segment.size - used
			}
			bySite[part.site] = found
		}
	}
	var pins []pin
	for _, found := range bySite {
		if found.pinned > 0 {
			pins = append(pins, found)
		}
	}
	slices.SortFunc(pins, func(a, b pin) int { return cmp.Or(cmp.Compare(b.pinned, a.pinned), cmp.Compare(a.site, b.site)) })
	return append([]pin(nil), pins[:min(len(pins), maxPins)]...)
}

// blocksBySegment adds up a pool's blocks by site, for each counted object that has some.
func (p *process) blocksBySegment(l *pool) map[*object]map[uint32]snapshot.Level {
	var segments []*object
	for o := range p.objects.liveSince(0) {
		if p.siteOf(o).inMemory() && o.size > 0 {
			segments = append(segments, o)
		}
	}
	slices.SortFunc(segments, func(a, b *object) int {
		return cmp.Or(cmp.Compare(a.handle, b.handle), cmp.Compare(a.serial, b.serial))
	})
	found := map[*object]map[uint32]snapshot.Level{}
	for o := range p.objects.liveSince(0) {
		if s := p.siteOf(o); s.pool != l || !s.inside() {
			continue
		}
		i := sort.Search(len(segments), func(i int) bool { return segments[i].handle > o.handle }) - 1
		// A segment from before the watch may be full of blocks that were never seen.
		if i < 0 || !segments[i].contains(o.handle) || l.unseen > 0 && segments[i].flags&isSegment == 0 {
			continue
		}
		if found[segments[i]] == nil {
			found[segments[i]] = map[uint32]snapshot.Level{}
		}
		found[segments[i]][o.site] = plus(found[segments[i]][o.site], p.levelOf(o))
	}
	return found
}
