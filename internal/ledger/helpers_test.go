package ledger

import (
	"reflect"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

var everything = snapshot.Query{AllSites: true, Timelines: true}

// tinyLimits are all reached by a few hundred events.
var tinyLimits = limits{
	objects: 48, objectsPerProcess: 32, liveProcesses: 3, exitedProcesses: 2, sites: 12, sitesPerProcess: 6, stackBytes: 4000,
	histories: 4, failures: 4, failuresPerProcess: 2, parts: 4, remains: 64, remainsPerSite: 2, pendingReleases: 6, threadsPerProcess: 3,
}

func foldWithin(t testing.TB, limits limits, stream []events.Event) *Books {
	t.Helper()
	b := newBooks(limits)
	if err := b.Apply(stream); err != nil {
		t.Fatal(err)
	}
	return b
}

func fold(t testing.TB, stream []events.Event) *snapshot.Snapshot {
	t.Helper()
	return foldWithin(t, defaultLimits, stream).Snapshot(everything)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// figures are peak, allocated and freed bytes.
type figures [3]uint64

func figuresOf(u snapshot.Usage) figures { return figures{u.Peak, u.Allocated, u.Freed} }

func gapKinds(p snapshot.Process) (kinds []events.GapKind) {
	for _, gap := range p.Gaps {
		kinds = append(kinds, gap.Kind)
	}
	return kinds
}
