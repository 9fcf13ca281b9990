package ledger

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// origin is a call and where it was made.
type origin struct {
	call  events.CallID
	stack events.StackID
}

// siteKey packs what tells sites apart, since Go hashes plain words fastest.
type siteKey struct{ source, device uint64 }

type site struct {
	id  uint32
	key siteKey
	class
	origin
	objectType events.TypeID
	context    bool
	device     events.DeviceID // of the latest object
	pool       *pool           // if it is pooled

	created, live uint64
	usage         usage
	marked        uint64 // the epoch of its latest change
	peakLive      uint64
	freedBy       []freedBy
	trend         trend

	marks    marks
	queued   snapshot.Level // its part of the backlog
	reserves string         // the pool whose segments it makes

	holdsAtExit holds
	remains     []remains
}

func (p *process) siteOf(o *object) *site { return p.sites[o.site-1] }

// siteNumbered returns nil if there is no such site.
func (p *process) siteNumbered(id uint32) *site {
	if id == 0 || int(id) > len(p.sites) {
		return nil
	}
	return p.sites[id-1]
}

func (s *site) poolName() string {
	if s.pool == nil {
		return ""
	}
	return s.pool.name
}

func sourceOf(from origin, objectType events.TypeID, class class) uint64 {
	return uint64(from.stack)<<32 | uint64(from.call)<<16 | uint64(objectType)<<8 | class.bits()
}

// recentSite has all of a creation that decides its site, as long as no type is named anew.
type recentSite struct {
	source, rest uint64
	site         *site
}

// site finds or adds the site of a creation. Once room is short, new stacks are
// left out; it returns nil only when even that does not help.
func (b *Books) site(p *process, e *events.Event, device events.DeviceID) *site {
	source := uint64(e.Stack)<<32 | uint64(e.Call)<<16 | uint64(e.Type)<<8 | uint64(e.Kind)
	rest := uint64(device)<<8 | uint64(e.Traits)
	recent := &p.recentSites[(uint32(e.Stack)+uint32(e.Call))%uint32(len(p.recentSites))]
	if recent.site != nil && recent.source == source && recent.rest == rest {
		return recent.site
	}
	s := b.findSite(p, e, device)
	if s != nil && s.stack == e.Stack {
		*recent = recentSite{source, rest, s}
	}
	return s
}

func (b *Books) findSite(p *process, e *events.Event, device events.DeviceID) *site {
	from, t := origin{e.Call, e.Stack}, &b.types[e.Type]
	class := classOf(e.Kind, t.api, e.Traits, t.Pool != "")
	key := siteKey{source: sourceOf(from, e.Type, class)}
	// A pool is on one device, and so is a context: an idle one can then be named.
	if class.pooled() || t.Role == events.RoleContext {
		key.device = uint64(device)
	}
	s := p.siteByKey[key]
	if s == nil && (len(p.sites) >= b.limits.sitesPerProcess || !b.admit(p, siteRoom)) {
		from.stack = 0
		key.source = sourceOf(from, e.Type, class)
		if s = p.siteByKey[key]; s == nil && (len(p.sites) >= 2*b.limits.sitesPerProcess ||
			b.used.load[siteRoom] >= b.limits.allSites()) {
			return nil
		}
	}
	if s == nil {
		s = &site{key: key, class: class, origin: from, objectType: e.Type, context: t.Role == events.RoleContext}
		if class.pooled() {
			if s.pool = b.pool(p, e.Type, device); s.pool == nil {
				return nil
			}
		}
		p.addSite(s)
		b.charge(p, load{siteRoom: 1})
	}
	return s
}

func (p *process) addSite(s *site) {
	p.sites = append(p.sites, s)
	s.id = uint32(len(p.sites))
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
