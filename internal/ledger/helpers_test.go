package ledger

import (
	"reflect"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

var everything = snapshot.Query{AllSites: true, Timelines: true}

// tinyLimits are all reached by a few hundred events.
var tinyLimits = limits{
	objects: 48, objectsPerProcess: 32, liveProcesses: 3, exitedProcesses: 2, sites: 12, sitesPerProcess: 6, stackBytes: 4000,
	histories: 4, failures: 4, failuresPerProcess: 2, parts: 4, remains: 64, remainsPerSite: 2, pendingReleases: 6,
	threadsPerProcess: 3,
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

const mib = scripted.MiB

// byLine takes some bytes of each site that has them, by the line of its innermost frame.
func byLine(p snapshot.Process, level func(snapshot.Site) snapshot.Level) map[int]uint64 {
	lines := map[int]uint64{}
	for _, s := range p.Sites {
		if bytes := level(s).Bytes; bytes > 0 {
			lines[s.Stack.Frames[0].Line] += bytes
		}
	}
	return lines
}

func lineOf(p snapshot.Process, id snapshot.SiteID) int {
	return p.Sites[slices.IndexFunc(p.Sites, func(s snapshot.Site) bool { return s.ID == id })].Stack.Frames[0].Line
}

func partsByLine(p snapshot.Process, parts []snapshot.Part) map[int]uint64 {
	lines := map[int]uint64{}
	for _, part := range parts {
		lines[lineOf(p, part.Site)] += part.Bytes
	}
	return lines
}

// foldResuming is fold, and checks that a checkpoint at any event would change nothing.
func foldResuming(t *testing.T, stream []events.Event) *snapshot.Snapshot {
	t.Helper()
	whole := foldWithin(t, defaultLimits, stream)
	for cut := len(scripted.New().Events); cut < len(stream); cut += 1 + len(stream)/64 {
		checkResumes(t, whole, stream, cut)
	}
	view := whole.Snapshot(everything)
	checkParts(t, view)
	return view
}

// startAs adds a process of some user.
func startAs(trace *scripted.Trace, uid uint32, name string) scripted.Process {
	p := trace.Start(name)
	trace.Last().Detail.(*events.Process).UID = &uid
	return p
}
