package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// holds says why a site's objects are alive, beyond their creation.
type holds struct {
	released uint64 // objects that only children keep
	reasons  []hold
}

type hold struct {
	reason
	count uint64
}

// reason is a retain or, if child is set, the creation of children of childType.
type reason struct {
	origin
	child     bool
	childType events.TypeID
}

// holdCounter tallies reasons by site. Neighbouring objects mostly share theirs,
// so it remembers the last.
type holdCounter struct {
	counts    map[siteReason]*uint64
	last      siteReason
	lastCount *uint64
}

type siteReason struct {
	site uint32
	reason
}

func (c *holdCounter) add(site uint32, why reason, count int32) {
	if key := (siteReason{site, why}); key != c.last {
		if c.counts[key] == nil {
			c.counts[key] = new(uint64)
		}
		c.last, c.lastCount = key, c.counts[key]
	}
	*c.lastCount += uint64(count)
}

// addRetains blames the references beyond the first on the retains that made
// them. Which call the last reference stems from cannot be known: if the object
// was ever retained, its outermost retain is the suspect.
func (c *holdCounter) addRetains(o *object, h *history) {
	beyond := max(o.references-2, 0)
	if h == nil {
		c.add(o.site, reason{origin: o.firstRetain()}, 1+beyond)
		return
	}
	c.add(o.site, reason{origin: o.firstRetain()}, 1)
	for i := range min(beyond, nestedRetains) {
		count := int32(1)
		if i == nestedRetains-1 {
			count = beyond - i
		}
		c.add(o.site, reason{origin: h.nested[i]}, count)
	}
}

// holds returns those of each site, for the objects made from a time on.
func (p *process) holds(since time.Duration) []holds {
	all := make([]holds, len(p.sites))
	counter := holdCounter{counts: map[siteReason]*uint64{}}
	for o := range p.objects.liveSince(since) {
		if o.references == 0 {
			all[o.site-1].released++
		} else if o.flags&wasRetained != 0 {
			counter.addRetains(o, p.objects.historyOf(o))
		}
		if o.parent == 0 {
			continue
		}
		if parent := p.objects.at(o.parent); parent.state == live && parent.references == 0 && parent.created >= since {
			counter.add(parent.site, reason{p.siteOf(o).origin, true, o.objectType}, 1)
		}
	}
	for key, count := range counter.counts {
		all[key.site-1].reasons = append(all[key.site-1].reasons, hold{key.reason, *count})
	}
	for i := range all {
		reasons := all[i].reasons
		slices.SortFunc(reasons, func(a, b hold) int {
			return cmp.Or(cmp.Compare(b.count, a.count),
				cmp.Compare(a.rank(), b.rank()))
		})
		if len(reasons) > maxHeldBy {
			all[i].reasons = slices.Clone(reasons[:maxHeldBy])
		}
	}
	return all
}

// rank orders reasons of equal count.
func (r reason) rank() uint64 {
	rank := uint64(r.stack)<<32 | uint64(r.call)<<16 | uint64(r.childType)<<1
	if r.child {
		rank |= 1
	}
	return rank
}
