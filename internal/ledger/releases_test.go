package ledger

import (
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestAMappingHoldsItsReleasedBuffer(t *testing.T) {
	p := scripted.New().Start("app")
	buffer := p.Line(1).Buffer(100)
	mapping := p.Line(2).Child(scripted.Mapping, buffer)
	p.Release(buffer)
	site := fold(t, p.Events).Processes[0].Sites[0]
	equal(t, "held, and by which line", [2]int{int(site.Usage.Outstanding), site.HeldBy[0].Stack.Frames[0].Line}, [2]int{100, 2})
	p.Release(mapping)
	equal(t, "unmapped", fold(t, p.Events).Memory.Outstanding, 0)
}

func TestTheBacklogBoundsWhatQueuedCommandsKeep(t *testing.T) {
	p := scripted.New().Start("app")
	p.Line(1).Buffer(5)
	frames, other := p.Line(2), p.Line(3)
	p.ReleaseQueued(other.Buffer(1), 8)
	for range 30 {
		p.ReleaseQueued(frames.Buffer(16), 7)
	}
	p.Settle(7)
	view := foldResuming(t, p.Events)
	got := view.Processes[0]
	equal(t, "peak and bounds", [3]uint64{got.Memory.Peak, got.Backlog.PeakBound, view.PeakBound}, [3]uint64{21, 486, 486})
	equal(t, "by line", byLine(got, func(s snapshot.Site) snapshot.Level { return s.Backlog }), map[int]uint64{2: 464, 3: 1})
	equal(t, "what the other queue has left", got.Backlog.Now, snapshot.Level{Objects: 1, Bytes: 1})
	p.Settle(0)
	equal(t, "after all queues", fold(t, p.Events).Processes[0].Backlog.Now, snapshot.Level{})
}

func TestABacklogThatIsSettledEachRoundAddsNothing(t *testing.T) {
	p := scripted.New().Start("app")
	for range 30 {
		p.ReleaseQueued(p.Buffer(16), 7)
		p.Settle(7)
	}
	equal(t, "bound", fold(t, p.Events).PeakBound, 16)
}

func TestAViewsQueuedReleaseQueuesItsParent(t *testing.T) {
	p := scripted.New().Start("app")
	buffer := p.Buffer(16)
	view := p.Child(scripted.Mem, buffer)
	p.Release(buffer)
	p.ReleaseQueued(view, 1)
	equal(t, "backlog", fold(t, p.Events).Processes[0].Backlog.Now.Bytes, 16)
}

func TestEndlessQueuesTakeBoundedRoom(t *testing.T) {
	p := scripted.New().Start("app")
	for queue := range uint64(2 * maxBacklogEntries) {
		p.ReleaseQueued(p.Buffer(1), queue+1)
	}
	b := foldWithin(t, defaultLimits, p.Events)
	equal(t, "queues and bound", [2]int{len(b.processes[0].backlog.byQueue), int(b.Snapshot(everything).PeakBound)},
		[2]int{maxBacklogEntries + 1, 2 * maxBacklogEntries})
	checkResumes(t, b, p.Events, len(p.Events)-10)
}

func TestAReleaseTooManyIsTold(t *testing.T) {
	p := scripted.New().Start("app")
	buffer := p.Line(1).Buffer(8)
	p.Child(scripted.Mem, buffer)
	p.Line(2).Release(buffer)
	p.Line(3).Release(buffer, buffer, scripted.Object{Type: scripted.Mem, Handle: 999})
	got := foldResuming(t, p.Events).Processes[0]
	equal(t, "entries", len(got.ExtraReleases), 1)
	extra := got.ExtraReleases[0]
	equal(t, "made at, released at, count", [3]int{lineOf(got, extra.Site), extra.Stack.Frames[0].Line, int(extra.Count)},
		[3]int{1, 3, 2})
	equal(t, "still held", got.Memory.Outstanding, 8)
}

func TestFreedByFollowsSampledStacks(t *testing.T) {
	p := scripted.New().Start("app")
	maker, loop, shutdown := p.Line(1), p.Line(2), p.Line(3)
	loop.Release(maker.Buffer(1))
	p.Release(maker.Buffer(2))
	kept := []scripted.Object{maker.Buffer(10), maker.Buffer(20), maker.Buffer(40)}
	loop.Release(p.Line(4).Buffer(5))
	p.Release(kept[0]) // the start of a run, which was not sampled
	shutdown.Release(kept[1])
	p.Release(kept[2])
	p.Undo(kept[2])
	var got [][3]uint64
	for _, f := range foldResuming(t, p.Events).Processes[0].Sites[0].FreedBy {
		got = append(got, [3]uint64{uint64(f.Stack.ID), f.Objects, f.Bytes})
	}
	equal(t, "stack, objects, bytes", got, [][3]uint64{{0, 1, 2}, {uint64(loop.Stack), 1, 1}, {uint64(shutdown.Stack), 2, 30}})
}

func TestThePeakIsExplainedByWhatWasHeldThen(t *testing.T) {
	trace := scripted.New()
	p, other := trace.Start("train"), trace.Start("other")
	p.Line(1).Buffer(100)
	p.Release(p.Line(2).Buffer(500)) // the largest of all, but gone by the peak
	p.Release(p.Line(3).Buffer(300), p.Line(4).Buffer(300))
	p.Line(5).Buffer(50)
	other.Line(6).Buffer(1000)
	other.Exit()
	trace.Wait(time.Second)
	view := foldResuming(t, trace.Events)
	joint := func(s snapshot.Site) snapshot.Level { return s.AtJointPeak }
	equal(t, "at its own", byLine(view.Processes[0], atPeak), map[int]uint64{1: 100, 3: 300, 4: 300})
	equal(t, "at the joint one", byLine(view.Processes[0], joint), map[int]uint64{1: 100, 5: 50})
	equal(t, "the other's part", view.Processes[1].AtJointPeak, 1000)
}

func TestAnUnknownKindCountsInNoTotal(t *testing.T) {
	p := scripted.New().Start("app")
	p.Buffer(100)
	p.Last().Kind = events.KindHeap + 1
	view := fold(t, p.Events)
	got := view.Processes[0]
	equal(t, "memory", [2]snapshot.Usage{view.Memory, got.Memory}, [2]snapshot.Usage{})
	equal(t, "tier and objects", [2]int{int(got.Sites[0].Tier), int(got.Objects)}, [2]int{int(snapshot.TierNone), 1})
}

func TestEachObjectHasItsOwnTier(t *testing.T) {
	p := scripted.New().Start("two vendors")
	p.Allocate(scripted.HSAMemory, 1)
	p.Buffer(1)
	p.Last().Traits = events.Layered
	p.Buffer(1)
	p.Buffer(1)
	p.Last().Kind = events.KindHost
	p.Allocate(scripted.HeapBlock, 1)
	p.Last().Kind = events.KindHeap
	p.Allocate(scripted.Tensor, 1)
	p.Handle(scripted.Queue)
	b := foldWithin(t, defaultLimits, startingWith(foldWithin(t, defaultLimits, p.Events).Checkpoint().State))
	var tiers []string
	for _, o := range b.Objects(snapshot.ObjectQuery{Process: p.ID, Order: snapshot.OldestFirst, Limit: 9}).Objects {
		tiers = append(tiers, o.Tier.String())
	}
	equal(t, "tiers", tiers, []string{"counted", "breakdown", "counted", "apart", "heap", "inside", "none"})
}
