package ledger

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// rank is an object's place in an order. No two objects share one.
type rank struct{ key, serial uint64 }

func (r rank) before(s rank) bool { return r.key < s.key || r.key == s.key && r.serial < s.serial }

type rankedObject struct {
	rank
	object *object
}

func sortByRank(objects []rankedObject) {
	slices.SortFunc(objects, func(a, b rankedObject) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return cmp.Compare(a.serial, b.serial)
	})
}

// pager finds one page among a million objects without sorting them all: a sample
// tells between which ranks the page should lie, and only those are sorted.
type pager struct {
	snapshot.ObjectQuery
	objects *store
}

var lastRank = rank{math.MaxUint64, math.MaxUint64}

// Objects implements snapshot.Source.
func (b *Books) Objects(query snapshot.ObjectQuery) snapshot.ObjectPage {
	p := b.processByID[query.Process]
	if p == nil {
		return snapshot.ObjectPage{}
	}
	query.Offset = min(max(query.Offset, 0), p.objects.count)
	query.Limit = min(max(query.Limit, 0), p.objects.count)
	found, total := (&pager{query, &p.objects}).page()
	page := snapshot.ObjectPage{Total: total}
	for _, f := range found {
		page.Objects = append(page.Objects, b.viewObject(p, f.object))
	}
	return page
}

func (g *pager) page() (found []rankedObject, total int) {
	found, skipped, total := g.between(g.guessBounds())
	start, end := min(g.Offset, total), min(g.Offset+g.Limit, total)
	if start < skipped || end > skipped+len(found) {
		found, skipped, _ = g.between(rank{}, lastRank)
	}
	sortByRank(found)
	return found[start-skipped : end-skipped], total
}

func (g *pager) matches(o *object) bool {
	return o.state == live && o.created >= g.Since && (g.Site == 0 || o.site == uint32(g.Site))
}

func (g *pager) rank(o *object) rank {
	r := rank{serial: o.serial}
	switch g.Order {
	case snapshot.LargestFirst:
		r.key = ^o.size
	case snapshot.MostReferencedFirst:
		r.key = ^(uint64(o.references)<<32 | uint64(o.children))
	}
	if g.Reverse {
		return rank{^r.key, ^r.serial}
	}
	return r
}

func (g *pager) guessBounds() (low, high rank) {
	// The margin is four standard deviations of a rank in the sample.
	const samples, margin = 8192, 180
	stride := int(g.objects.slots) / samples
	if stride < 2 {
		return rank{}, lastRank
	}
	sample := make([]rankedObject, 0, samples)
	for i := range int(g.objects.slots) / stride {
		// The jitter keeps a program's own rhythm from hiding some kind of object.
		jitter := int(uint32(i)*2654435761>>8) % stride
		if o := g.objects.at(slot(i*stride + jitter)); g.matches(o) {
			sample = append(sample, rankedObject{g.rank(o), o})
		}
	}
	sortByRank(sample)
	high = lastRank
	if i := min(g.Offset/stride, len(sample)) - margin; i > 0 {
		low = sample[i].rank
	}
	if i := (g.Offset+g.Limit)/stride + margin; i < len(sample) {
		high = sample[i].rank
	}
	return low, high
}

// between returns the matching objects within two ranks, the number before them,
// and the number of all.
func (g *pager) between(low, high rank) (found []rankedObject, skipped, total int) {
	for _, page := range g.objects.pages {
		for i := range page {
			o := &page[i]
			if !g.matches(o) {
				continue
			}
			total++
			if r := g.rank(o); r.before(low) {
				skipped++
			} else if !high.before(r) {
				found = append(found, rankedObject{r, o})
			}
		}
	}
	return found, skipped, total
}

func (b *Books) viewObject(p *process, o *object) snapshot.Object {
	s := p.siteOf(o)
	return snapshot.Object{
		ID: snapshot.ObjectID(o.serial), Site: snapshot.SiteID(o.site), Type: b.typeName(o.objectType), Handle: o.handle,
		Kind: s.kind, Tier: s.tier, Pool: s.poolName(), Size: o.size, Created: o.created,
		References: uint32(o.references), Children: o.children,
	}
}
