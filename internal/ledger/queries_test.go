package ledger

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestHistory(t *testing.T) {
	p := scripted.New().Start("app")
	o := p.Line(1).Buffer(8)
	p.Line(2).Retain(o)
	p.Line(3).Release(o)
	b := foldWithin(t, defaultLimits, p.Events)
	id := b.Objects(snapshot.ObjectQuery{Process: p.ID, Limit: 1}).Objects[0].ID
	history, _ := b.History(p.ID, id)
	var got [][3]int
	for _, step := range history.Steps {
		got = append(got, [3]int{int(step.Op), step.Stack.Frames[0].Line, int(step.References)})
	}
	equal(t, "steps", got, [][3]int{{int(events.OpCreate), 1, 1}, {int(events.OpRetain), 2, 2}, {int(events.OpRelease), 3, 1}})

	for range 10 {
		p.Retain(o)
		p.Release(o)
	}
	history, _ = foldWithin(t, defaultLimits, p.Events).History(p.ID, id)
	equal(t, "steps kept and skipped", [2]int{len(history.Steps), int(history.Skipped)}, [2]int{1 + historySteps, 22 - historySteps})

	p.Release(o)
	p.Buffer(8)
	p.Last().Handle = o.Handle
	_, found := foldWithin(t, defaultLimits, p.Events).History(p.ID, id)
	equal(t, "found after its handle was reused", found, false)
}

func TestHeldByBlamesTheUnbalancedRetain(t *testing.T) {
	p := scripted.New().Start("app")
	guilty, balanced := p.Line(2), p.Line(3)
	for range 3 {
		o := p.Buffer(8)
		balanced.Retain(o)
		balanced.Release(o)
		guilty.Retain(o)
		balanced.Retain(o)
		balanced.Release(o, o)
	}
	heldBy := fold(t, p.Events).Processes[0].Sites[0].HeldBy
	equal(t, "reasons", len(heldBy), 1)
	equal(t, "line and count", [2]int{heldBy[0].Stack.Frames[0].Line, int(heldBy[0].Count)}, [2]int{2, 3})
}

func TestStackNamesMayComeLate(t *testing.T) {
	p := scripted.New().Start("app")
	p.Stack = 77
	p.Buffer(8)
	p.Exit()
	stack := events.Stack{ID: 77, Frames: []events.Frame{{Function: "main"}}}
	p.Info(p.ID, &stack)
	equal(t, "stack", fold(t, p.Events).Processes[0].Sites[0].Stack, stack)
}

func TestSinceBeforeAndAfterExit(t *testing.T) {
	p := scripted.New().Start("app")
	p.Line(1).Buffer(1000)
	frames := p.Line(2)
	frames.Buffer(1)
	p.Wait(time.Second)
	mark := p.Now
	frames.Buffer(2)
	frames.Release(frames.Buffer(4))
	frames.Buffer(8)
	for _, state := range []string{"running", "exited"} {
		got := foldWithin(t, defaultLimits, p.Events).Snapshot(snapshot.Query{AllSites: true, Since: mark}).Processes[0]
		equal(t, state+": sites", len(got.Sites), 1)
		equal(t, state, [4]uint64{got.Sites[0].Usage.Outstanding, got.Sites[0].Live, got.SinceBytes, got.SinceObjects},
			[4]uint64{10, 2, 10, 2})
		p.Exit()
	}
	got := foldWithin(t, tinyLimits, p.Events).Snapshot(snapshot.Query{AllSites: true, Since: mark}).Processes[0]
	equal(t, "with too little room to date each object", [2]uint64{got.SinceBytes, uint64(got.Certainty)},
		[2]uint64{8, uint64(snapshot.Doubtful)})
}

func TestPagesMatchAFullSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := scripted.New().Start("app")
	sites := []scripted.Process{p.Line(1), p.Line(2)}
	var all []snapshot.Object
	for i := range 40000 {
		size := random.Uint64N(50)
		o := sites[i%2].Buffer(size)
		if random.IntN(4) == 0 {
			p.Release(o)
		} else {
			all = append(all, snapshot.Object{ID: snapshot.ObjectID(i + 1), Site: snapshot.SiteID(i%2 + 1), Type: "cl_mem",
				Handle: o.Handle, Kind: events.KindDevice, Tier: snapshot.TierCounted, Size: size, Created: p.Now, References: 1})
		}
	}
	b := foldWithin(t, defaultLimits, p.Events)
	for _, query := range []snapshot.ObjectQuery{{}, {Reverse: true}, {Order: snapshot.OldestFirst, Site: 2},
		{Order: snapshot.MostReferencedFirst, Since: p.Now / 2}} {
		want := slices.DeleteFunc(slices.Clone(all), func(o snapshot.Object) bool {
			return query.Site != 0 && o.Site != query.Site || o.Created < query.Since
		})
		if query.Order == snapshot.LargestFirst {
			slices.SortStableFunc(want, func(a, b snapshot.Object) int { return cmp.Compare(b.Size, a.Size) })
		}
		if query.Reverse {
			slices.Reverse(want)
		}
		for _, offset := range []int{0, 7777, len(want) - 20} {
			query.Process, query.Offset, query.Limit = p.ID, offset, 50
			equal(t, "page", b.Objects(query), snapshot.ObjectPage{Total: len(want), Objects: want[offset:min(offset+50, len(want))]})
		}
		query.Offset = len(want) + 1
		equal(t, "page past the end", b.Objects(query), snapshot.ObjectPage{Total: len(want)})
	}
}

func TestDeviceGrowthAndTimeUntilFull(t *testing.T) {
	p := scripted.New().Start("app")
	for range 128 {
		p.Buffer(16 * scripted.MiB)
		p.Wait(time.Second)
	}
	device := fold(t, p.Events).Devices[0]
	// 6 GiB are left, at 16 MiB a second.
	if device.FullIn == nil || device.FullIn.Round(10*time.Second) != 380*time.Second {
		t.Errorf("full in %v at %.0f bytes a minute", device.FullIn, device.Growth)
	}
	p.Wait(20 * time.Minute)
	view := fold(t, p.Events)
	equal(t, "on a plateau", [2]float64{view.Devices[0].Growth, view.Processes[0].Growth}, [2]float64{})
	equal(t, "full in", view.Devices[0].FullIn, nil)
}

func TestDefinitionsCarryNamesButNoFigures(t *testing.T) {
	p := scripted.New().Start("app").Line(4)
	old := p.Buffer(1000)
	p.Gap(events.GapLateAttach)
	cut := len(p.Events)
	p.Release(old)
	p.Buffer(8)
	got := fold(t, append(foldWithin(t, defaultLimits, p.Events[:cut]).Definitions(), p.Events[cut:]...)).Processes[0]
	equal(t, "figures", figuresOf(got.ByDevice["pci:0000:01:00.0"]), figures{8, 8, 0})
	equal(t, "names", [3]string{got.Name, got.Sites[0].Call, got.Sites[0].Stack.Frames[0].Function},
		[3]string{"app", "clCreateBuffer", "main"})
	equal(t, "certainty", got.Certainty, snapshot.LowerBound)
}

func TestWatchSeesEachLevel(t *testing.T) {
	trace := scripted.New()
	a, other := trace.Start("a"), trace.Start("other")
	other.Device = scripted.GPU1
	other.Buffer(1)
	a.Release(a.Buffer(10))
	other.Exit()
	var got [][3]uint64
	b := newBooks(defaultLimits)
	b.Watch(func(c snapshot.Change) { got = append(got, [3]uint64{c.ProcessBytes, c.DeviceBytes, c.TotalBytes}) })
	equal(t, "error", b.Apply(trace.Events), nil)
	equal(t, "levels", got, [][3]uint64{{1, 1, 1}, {10, 10, 11}, {0, 0, 1}, {0, 0, 0}})
}
