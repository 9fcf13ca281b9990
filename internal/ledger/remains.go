package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// remains are objects that a process held at its exit, made from first to last.
// They answer what a span of time left behind.
type remains struct {
	first, last time.Duration
	snapshot.Level
}

// keepRemains keeps one entry for each object while there is room, and beyond
// that one for each run of objects.
func (b *Books) keepRemains(p *process) {
	for o := range p.objects.liveSince(0) {
		s := p.siteOf(o)
		s.remains = append(s.remains, remains{o.created, o.created, p.levelOf(o)})
	}
	for _, s := range p.sites {
		slices.SortFunc(s.remains, func(a, b remains) int {
			return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.Bytes, b.Bytes))
		})
		room := max(1, min(b.limits.remainsPerSite, (b.limits.remains-b.used.remains)/8))
		if len(s.remains) > room {
			s.remains = mergeRemains(s.remains, (len(s.remains)+room-1)/room)
		}
		b.used.remains += len(s.remains)
	}
}

func mergeRemains(all []remains, runLength int) (merged []remains) {
	for run := range slices.Chunk(all, runLength) {
		sum := remains{first: run[0].first, last: run[len(run)-1].last}
		for _, r := range run {
			sum.Level = plus(sum.Level, r.Level)
		}
		merged = append(merged, sum)
	}
	return merged
}

func plus(a, b snapshot.Level) snapshot.Level {
	return snapshot.Level{Objects: a.Objects + b.Objects, Bytes: a.Bytes + b.Bytes}
}

func minus(a, b snapshot.Level) snapshot.Level {
	return snapshot.Level{Objects: a.Objects - b.Objects, Bytes: a.Bytes - b.Bytes}
}

// levelOf is what one object adds to its site.
func (p *process) levelOf(o *object) snapshot.Level {
	if p.siteOf(o).kind == events.KindNone {
		return snapshot.Level{Objects: 1}
	}
	return snapshot.Level{Objects: 1, Bytes: o.size}
}

// levelsSince returns what each site holds of the objects made from a time on,
// and the number of objects left out because they may be older.
func (p *process) levelsSince(since time.Duration) (levels []snapshot.Level, undated uint64) {
	levels = make([]snapshot.Level, len(p.sites))
	for o := range p.objects.liveSince(since) {
		levels[o.site-1] = plus(levels[o.site-1], p.levelOf(o))
	}
	for i, s := range p.sites {
		for _, r := range s.remains {
			if r.first >= since {
				levels[i] = plus(levels[i], r.Level)
			} else if r.last >= since {
				undated += r.Objects
			}
		}
	}
	return levels, undated
}
