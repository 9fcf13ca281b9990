package ledger

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// origin is a call and where it was made.
type origin struct {
	call  events.CallID
	stack events.StackID
}

// siteKey packs what tells sites apart, since Go hashes plain words fastest.
type siteKey struct{ source, contextDevice uint64 }

type site struct {
	id  uint32
	key siteKey
	class
	origin
	objectType events.TypeID
	device     events.DeviceID // of the latest object

	created, live uint64
	usage         usage
	peakLive      uint64
	trend         trend

	holdsAtExit holds
	remains     []remains
}

func (p *process) siteOf(o *object) *site { return p.sites[o.site-1] }

// keyOf gives contexts a site for each device, so that an idle one can be named.
func (b *Books) keyOf(from origin, objectType events.TypeID, class class, device events.DeviceID) siteKey {
	key := siteKey{source: uint64(from.stack)<<32 | uint64(from.call)<<16 | uint64(objectType)<<8 | uint64(class.kind)<<1}
	if class.layered {
		key.source |= 1
	}
	if b.types[objectType].Role == events.RoleContext {
		key.contextDevice = uint64(device)
	}
	return key
}

// site finds or adds the site of a creation. Once room is short, new stacks are
// left out; it returns nil only when even that does not help.
func (b *Books) site(p *process, e *events.Event, device events.DeviceID) *site {
	from, class := origin{e.Call, e.Stack}, class{e.Kind, b.types[e.Type].api, e.Traits&events.Layered != 0}
	if class.kind > events.KindHeap {
		class.kind = events.KindUnknown
	}
	key := b.keyOf(from, e.Type, class, device)
	recent := &p.recentSites[(uint32(e.Stack)+uint32(e.Call))%uint32(len(p.recentSites))]
	if s := *recent; s != nil && s.key == key {
		return s
	}
	s := p.siteByKey[key]
	if s == nil && (len(p.sites) >= b.limits.sitesPerProcess || !b.makeRoom(&b.used.sites, b.limits.sites)) {
		from.stack = 0
		key = b.keyOf(from, e.Type, class, device)
		if s = p.siteByKey[key]; s == nil && (len(p.sites) >= 2*b.limits.sitesPerProcess || b.used.sites >= 2*b.limits.sites) {
			return nil
		}
	}
	if s == nil {
		s = &site{key: key, class: class, origin: from, objectType: e.Type}
		b.addSite(p, s)
	}
	*recent = s
	return s
}

func (b *Books) addSite(p *process, s *site) {
	p.sites = append(p.sites, s)
	s.id = uint32(len(p.sites))
	b.used.sites++
	p.byAPI = reach(p.byAPI, int(s.api))
	p.usedAPIs |= 1 << s.api
	if p.exited {
		return
	}
	if p.siteByKey == nil {
		p.siteByKey = map[siteKey]*site{}
	}
	p.siteByKey[s.key] = s
}

const (
	trendSteps = 32
	// trendMemory is how long the newer half of the steps may last before the older
	// half is dropped, not thinned, so that a leak that starts late still shows.
	trendMemory = time.Hour
)

// trend follows a site by its creations, not by the clock, so it has the same
// detail in a run of a second as in one of a day.
type trend struct {
	stride, left           uint64 // creations in a step, and still to come in this one
	current                snapshot.TrendStep
	lastAt                 time.Duration
	lastProgress           uint64
	lastLevel              snapshot.Level
	records                uint64
	firstSize, largestSize uint64
	past                   []snapshot.TrendStep
}

func (s *site) level() snapshot.Level {
	return snapshot.Level{Objects: s.live, Bytes: s.usage.Outstanding}
}

func (s *site) peak() snapshot.Level {
	return snapshot.Level{Objects: s.peakLive, Bytes: s.usage.Peak}
}

func lower(a, b snapshot.Level) snapshot.Level {
	return snapshot.Level{Objects: min(a.Objects, b.Objects), Bytes: min(a.Bytes, b.Bytes)}
}

func (s *site) beforeCreation(now time.Duration, progress, size uint64) {
	t := &s.trend
	if t.left == 0 {
		if s.created == 0 {
			t.stride, t.firstSize, t.largestSize = 1, size, size
		} else {
			t.closeStep(now)
		}
		t.left = t.stride
		t.current = snapshot.TrendStep{At: now, Progress: progress, Created: s.created, Peak: s.peak(), Floor: s.level()}
	}
	t.left--
	t.current.Floor = lower(t.current.Floor, s.level())
	if size > t.largestSize {
		t.largestSize = size
		t.records++
	}
}

func (s *site) afterCreation(now time.Duration, progress uint64) {
	s.peakLive = max(s.peakLive, s.live)
	s.trend.lastAt, s.trend.lastProgress, s.trend.lastLevel = now, progress, s.level()
}

func (t *trend) closeStep(now time.Duration) {
	if t.past = append(t.past, t.current); len(t.past) < trendSteps {
		return
	}
	const half = trendSteps / 2
	if now-t.past[half].At > trendMemory {
		copy(t.past, t.past[half:])
	} else {
		for i := range half {
			step := t.past[2*i]
			step.Floor = lower(step.Floor, t.past[2*i+1].Floor)
			t.past[i] = step
		}
		t.stride *= 2
	}
	t.past = t.past[:half]
}

func (s *site) viewTrend() snapshot.Trend {
	t := &s.trend
	return snapshot.Trend{
		Steps:   append(t.past[:len(t.past):len(t.past)], t.current),
		Last:    snapshot.TrendStep{At: t.lastAt, Progress: t.lastProgress, Created: s.created, Peak: s.peak(), Floor: t.lastLevel},
		Now:     s.level(),
		Records: t.records, FirstSize: t.firstSize, LargestSize: t.largestSize,
	}
}
