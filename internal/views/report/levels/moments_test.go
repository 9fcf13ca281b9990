package levels

import (
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestEveryMomentThatStaysIsExactAndThePeakStays(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		var m Moments
		held, truth := map[snapshot.SiteRef]uint64{}, map[time.Duration]map[snapshot.SiteRef]uint64{}
		var now time.Duration
		var peak uint64
		for step := range 2000 {
			now += time.Duration(1 + random.IntN(1<<random.IntN(20)))
			change := snapshot.Change{Time: now, Process: events.ProcessID(1 + random.IntN(3) + step/500*3),
				Tier: snapshot.TierCounted}
			if random.IntN(200) == 0 {
				maps.DeleteFunc(held, func(site snapshot.SiteRef, _ uint64) bool { return site.Process == change.Process })
			} else {
				change.Site, change.SiteBytes = snapshot.SiteID(1+random.IntN(5)), 1+random.Uint64N(1000)
				held[snapshot.SiteRef{Process: change.Process, Site: change.Site}] = change.SiteBytes
			}
			for _, bytes := range held {
				change.TotalBytes += bytes
			}
			truth[now], peak = maps.Clone(held), max(peak, change.TotalBytes)
			if m.add(change); step%300 == 299 {
				m.Thin(100, 1000)
			}
		}
		m.Thin(100, 1000)
		if len(m.List) > 100 || len(m.List) < 20 || len(m.Changes) > 1000 {
			t.Errorf("seed %d: %d moments with %d changes", seed, len(m.List), len(m.Changes))
		}
		replayed, from, highest := map[snapshot.SiteRef]uint64{}, int32(0), uint64(0)
		for _, moment := range m.List {
			for _, change := range m.Changes[from:moment.End] {
				if replayed[m.Sites[change.Site]] = change.Bytes; change.Bytes == 0 {
					delete(replayed, m.Sites[change.Site])
				}
			}
			if from, highest = moment.End, max(highest, moment.Total); !maps.Equal(replayed, truth[moment.At]) {
				t.Fatalf("seed %d at %v: %v, not %v", seed, moment.At, replayed, truth[moment.At])
			}
		}
		if highest != peak {
			t.Errorf("seed %d: the peak of %d became %d", seed, peak, highest)
		}
	}
}
