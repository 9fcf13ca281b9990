package report

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// weight is one way to weigh the sites of one tier, in a profile or a flame graph.
type weight struct {
	name, unit, title string
	tier              snapshot.Tier
	value             func(*snapshot.Site) uint64
}

func (w weight) of(s *snapshot.Site) uint64 {
	if s.Tier != w.tier {
		return 0
	}
	return w.value(s)
}

func heldBytes(s *snapshot.Site) uint64      { return s.Usage.Outstanding }
func allocatedBytes(s *snapshot.Site) uint64 { return s.Usage.Allocated }
func allocations(s *snapshot.Site) uint64    { return s.Usage.Allocations }
func bytesAtPeak(s *snapshot.Site) uint64    { return s.AtPeak.Bytes }
func liveObjects(s *snapshot.Site) uint64    { return s.Live }

// The first four are those of a Go heap profile.
var allWeights = []weight{
	{"alloc_objects", "count", "Allocations made", snapshot.TierCounted, allocations},
	{"alloc_space", "bytes", "Memory allocated", snapshot.TierCounted, allocatedBytes},
	{"inuse_objects", "count", "Allocations held", snapshot.TierCounted, liveObjects},
	{"inuse_space", "bytes", "Memory held at the end", snapshot.TierCounted, heldBytes},
	{"inuse_handles", "count", "Handles held", snapshot.TierNone, liveObjects},
	{"other_inuse_space", "bytes", "Pinned and imported memory held", snapshot.TierApart, heldBytes},
	{"heap_alloc_space", "bytes", "CPU heap allocated", snapshot.TierHeap, allocatedBytes},
	{"heap_inuse_space", "bytes", "CPU heap held", snapshot.TierHeap, heldBytes},
	{"peak_space", "bytes", "Memory at each process's peak", snapshot.TierCounted, bytesAtPeak},
	{"pool_alloc_space", "bytes", "Tensors allocated", snapshot.TierInside, allocatedBytes},
	{"pool_inuse_space", "bytes", "Tensors held at the end", snapshot.TierInside, heldBytes},
	{"pool_peak_space", "bytes", "Tensors at each pool's peak", snapshot.TierInside, bytesAtPeak},
}

// weightsOf leaves out the heap and the pools where they were not watched.
func weightsOf(s *snapshot.Snapshot) []weight {
	unwatched := map[snapshot.Tier]bool{snapshot.TierHeap: true, snapshot.TierInside: true}
	for p := range listed(s) {
		if p.Heap != nil {
			unwatched[snapshot.TierHeap] = false
		}
		for i := range p.Sites {
			unwatched[p.Sites[i].Tier] = false
		}
	}
	return slices.DeleteFunc(slices.Clone(allWeights), func(w weight) bool { return unwatched[w.tier] })
}
