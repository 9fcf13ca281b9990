package snapshot

import "github.com/gpumemtop/gpumemtop/events"

// Tier says which total some storage counts in. The ledger decides it.
type Tier uint8

// The tiers.
const (
	TierNone      Tier = iota // no storage of its own, or of a kind that this release does not know
	TierCounted               // part of the process's memory
	TierBreakdown             // also counted at a site of a lower API
	TierInside                // inside a pool, whose segments are what counts
	TierApart                 // pinned or imported
	TierHeap                  // the C library's heap
)

var tierNames = [...]string{"none", "counted", "breakdown", "inside", "apart", "heap"}

// String returns the name that reports use.
func (t Tier) String() string {
	if int(t) < len(tierNames) {
		return tierNames[t]
	}
	return tierNames[TierNone]
}

// IsMemory reports whether a kind of storage is on a device, or may be.
func IsMemory(kind events.Kind) bool {
	return kind == events.KindDevice || kind == events.KindManaged || kind == events.KindUnknown
}
