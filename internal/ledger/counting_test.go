package ledger

import (
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func otherThread(p scripted.Process) scripted.Process {
	p.Thread++
	return p
}

func TestCountingRules(t *testing.T) {
	stranger := scripted.Object{Type: scripted.Mem, Handle: 7}
	for name, test := range map[string]struct {
		run  func(p scripted.Process)
		want figures
		live uint64
	}{
		"two buffers made and released": {func(p scripted.Process) { p.Release(p.Buffer(128), p.Buffer(64)) },
			figures{192, 192, 192}, 0},
		"the peak is not a sum": {func(p scripted.Process) { p.Release(p.Buffer(128)); p.Release(p.Buffer(64)) },
			figures{128, 192, 192}, 0},
		"retained, released once": {func(p scripted.Process) { o := p.Buffer(1024); p.Retain(o); p.Release(o) },
			figures{1024, 1024, 0}, 1},
		"retained, released twice": {func(p scripted.Process) { o := p.Buffer(1024); p.Retain(o); p.Release(o, o) },
			figures{1024, 1024, 1024}, 0},
		"older than the trace": {func(p scripted.Process) { p.Retain(stranger); p.Release(stranger, stranger) }, figures{},
			0},
		"failed release of a stranger": {func(p scripted.Process) { p.Release(stranger); p.Undo(stranger) }, figures{}, 0},
		"failed release of a live one": {func(p scripted.Process) { o := p.Buffer(8); p.Release(o); p.Undo(o) }, figures{8, 8, 0}, 1},
		"failed second release": {func(p scripted.Process) { o := p.Buffer(8); p.Release(o, o); p.Undo(o) },
			figures{8, 8, 8}, 0},
		"undo by another thread": {func(p scripted.Process) { o := p.Buffer(8); p.Release(o); otherThread(p).Undo(o) },
			figures{8, 8, 8}, 0},
		"a view holds its parent": {func(p scripted.Process) { o := p.Buffer(8); p.Child(scripted.Mem, o); p.Release(o) },
			figures{8, 8, 0}, 2},
		"the last view frees it": {func(p scripted.Process) { o := p.Buffer(8); p.Release(o, p.Child(scripted.Mem, o)) },
			figures{8, 8, 8}, 0},
		"a release at 0 changes nothing, and a retain revives": {func(p scripted.Process) {
			o := p.Buffer(8)
			view := p.Child(scripted.Mem, o)
			p.Release(o, o)
			p.Retain(o)
			p.Release(view)
		}, figures{8, 8, 0}, 1},
		"a failed release restores the cascade": {func(p scripted.Process) {
			o := p.Buffer(8)
			view := p.Child(scripted.Mem, o)
			p.Release(o, view)
			p.Undo(view)
		}, figures{8, 8, 0}, 2},
		"a failed release restores the peak": {func(p scripted.Process) {
			o := p.Buffer(100)
			p.Release(o)
			otherThread(p).Release(otherThread(p).Buffer(50))
			p.Undo(o)
		}, figures{150, 150, 50}, 1},
		"a call's releases fail together": {func(p scripted.Process) {
			a, b := p.Buffer(1), p.Buffer(2)
			p.Release(a)
			at := p.Now
			p.Release(b)
			p.Last().Time, p.Last().Traits = at, events.SameCall
			p.Undo(b)
			p.Undo(a)
		}, figures{3, 3, 0}, 2},
		"the end of an owner ignores references": {func(p scripted.Process) {
			o := p.Buffer(8)
			p.Last().Owner = 5
			p.Retain(o)
			p.Buffer(1)
			p.Do(events.OpDropOwned, 0, scripted.Object{}).Owner = 5
			p.Do(events.OpDropOwned, 0, scripted.Object{})
		}, figures{9, 9, 8}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			trace := scripted.New()
			test.run(trace.Start("app"))
			view := fold(t, trace.Events)
			p := view.Processes[0]
			equal(t, "process", figuresOf(p.Memory), test.want)
			equal(t, "whole", view.Memory, p.Memory)
			equal(t, "device", view.Devices[0].Memory, p.Memory)
			equal(t, "live objects", p.Objects, test.live)
			equal(t, "gaps", p.Gaps, nil)
		})
	}
}

func TestReleaseThatFailsTooLateMarksThePeak(t *testing.T) {
	p := scripted.New().Start("app")
	o := p.Buffer(100)
	p.Release(o)
	for range journalLength {
		otherThread(p).Release(otherThread(p).Buffer(1))
	}
	p.Undo(o)
	got := fold(t, p.Events).Processes[0]
	equal(t, "outstanding", got.Memory.Outstanding, 100)
	equal(t, "gaps", gapKinds(got), []events.GapKind{events.GapTableFull})
}

func TestReusedLiveHandle(t *testing.T) {
	for name, test := range map[string]struct {
		old  func(p scripted.Process) scripted.Object
		want snapshot.Certainty
	}{
		"buffer":      {func(p scripted.Process) scripted.Object { return p.Buffer(8) }, snapshot.Doubtful},
		"bare handle": {func(p scripted.Process) scripted.Object { return p.Handle(scripted.Mem) }, snapshot.Exact},
		"released parent": {func(p scripted.Process) scripted.Object {
			o := p.Buffer(8)
			p.Child(scripted.Mem, o)
			p.Release(o)
			return o
		}, snapshot.Exact},
	} {
		p := scripted.New().Start("app")
		old := test.old(p)
		p.Buffer(2)
		p.Last().Handle = old.Handle
		got := fold(t, p.Events).Processes[0]
		equal(t, name+": outstanding", got.Memory.Outstanding, 2)
		equal(t, name+": certainty", got.Certainty, test.want)
	}
}

func TestKindsAndLayers(t *testing.T) {
	p := scripted.New().Start("app")
	for kind, size := range []uint64{events.KindNone: 1, events.KindDevice: 2, events.KindManaged: 4, events.KindHost: 8,
		events.KindImported: 16, events.KindUnknown: 32} {
		p.Allocate(scripted.HSAMemory, size)
		p.Last().Kind = events.Kind(kind)
	}
	p.Buffer(2)
	p.Last().Traits = events.Layered
	p.Allocate(scripted.HeapBlock, 64)
	p.Last().Kind = events.KindHeap
	got := fold(t, p.Events).Processes[0]
	equal(t, "memory", got.Memory.Outstanding, 38)
	equal(t, "allocations", got.Memory.Allocations, 3)
	equal(t, "APIs", [3]uint64{uint64(len(got.ByAPI)), got.ByAPI["hsa"].Outstanding, got.ByAPI["opencl"].Outstanding},
		[3]uint64{2, 38, 2})
	equal(t, "kinds", [3]uint64{uint64(len(got.ByKind)), got.ByKind[events.KindDevice].Outstanding,
		got.ByKind[events.KindHost].Outstanding}, [3]uint64{5, 2, 8})
	equal(t, "heap", got.Heap.Outstanding, 64)
	equal(t, "objects", got.Objects, 7)
}

func TestExitFreesTheMachineButNotTheProcess(t *testing.T) {
	trace := scripted.New()
	first, second := trace.Start("first"), trace.Start("second")
	o := first.Buffer(100)
	first.Retain(o)
	second.Buffer(10)
	first.Exit()
	first.Release(o, o)
	second.Buffer(20)
	b := foldWithin(t, defaultLimits, trace.Events)
	view := b.Snapshot(everything)
	equal(t, "whole", figuresOf(view.Memory), figures{110, 130, 100})
	equal(t, "device", view.Devices[0].Memory, view.Memory)
	equal(t, "exited process", figuresOf(view.Processes[0].Memory), figures{100, 100, 0})
	equal(t, "held by", view.Processes[0].Sites[0].HeldBy, []snapshot.HeldBy{{Call: "clRetainMemObject", Count: 1}})
	equal(t, "objects", b.Objects(snapshot.ObjectQuery{Process: first.ID, Limit: 9}).Total, 0)
	equal(t, "living", len(b.Snapshot(snapshot.Query{LiveOnly: true}).Processes), 1)
}

func TestCertainty(t *testing.T) {
	for kind, want := range map[events.GapKind]snapshot.Certainty{
		events.GapLateAttach: snapshot.LowerBound, events.GapUnknownSize: snapshot.LowerBound,
		events.GapUnhookedAPI: snapshot.LowerBound,
		events.GapLostEvents:  snapshot.Doubtful, events.GapTableFull: snapshot.Doubtful,
		events.GapUnknownLayering: snapshot.Doubtful,
		"from_a_later_release":    snapshot.Doubtful,
	} {
		trace := scripted.New()
		p := trace.Start("app")
		trace.Start("bystander")
		p.Gap(kind)
		p.Gap(kind)
		view := fold(t, trace.Events)
		equal(t, "gaps", view.Processes[0].Gaps, []events.Gap{{Kind: kind, Count: 2}})
		equal(t, string(kind), view.Processes[0].Certainty, want)
		equal(t, "bystander", view.Processes[1].Certainty, snapshot.Exact)
	}
}

func TestLossOfTheWholeSparesLaterProcesses(t *testing.T) {
	trace := scripted.New()
	trace.Start("before")
	trace.Info(0, &events.Gap{Kind: events.GapLostEvents, Count: 9})
	trace.Wait(time.Second)
	trace.Start("after")
	view := fold(t, trace.Events)
	equal(t, "lost", view.LostEvents, 9)
	equal(t, "before", view.Processes[0].Certainty, snapshot.Doubtful)
	equal(t, "after", view.Processes[1].Certainty, snapshot.Exact)
}

func TestAReportedLossHidesTheSignsOfIt(t *testing.T) {
	reported := events.Gap{Kind: events.GapLostEvents, Count: 9, Detail: "the buffer was full"}
	trace := scripted.New()
	told, untold := trace.Start("told"), trace.Start("untold")
	for _, p := range []scripted.Process{told, untold} {
		p.Buffer(1)
		again := *trace.Last()
		if trace.Add(again); p.ID == told.ID {
			trace.Info(p.ID, &reported)
		}
		trace.Add(again)
	}
	view := fold(t, trace.Events)
	equal(t, "told", view.Processes[0].Gaps, []events.Gap{reported})
	equal(t, "untold", view.Processes[1].Gaps[0].Count, 2)
	equal(t, "lost", view.LostEvents, 9)
}

func TestOnlyWatchedTypesAreListed(t *testing.T) {
	trace := scripted.New()
	shallow, deep := trace.Start("shallow"), trace.Start("deep")
	trace.Info(deep.ID, &events.Deep{})
	shallow.Release(shallow.Buffer(1))
	deep.Handle(scripted.Queue)
	view := fold(t, trace.Events)
	equal(t, "shallow", view.Processes[0].Handles,
		map[string]snapshot.HandleCount{"cl_mem": {Created: 1}, "cl_context": {}, "cl_command_queue": {}})
	equal(t, "deep", view.Processes[1].Handles,
		map[string]snapshot.HandleCount{"cl_mem": {}, "cl_context": {}, "cl_command_queue": {Created: 1, Live: 1}, "cl_event": {}})
}

func TestDriversView(t *testing.T) {
	trace := scripted.New()
	traced, game := trace.Start("traced"), trace.Start("game")
	traced.Buffer(100)
	device := events.DriverUse{Device: scripted.GPU0, Bytes: 1000}
	trace.Sample(device, events.DriverUse{Process: traced.ID, Device: scripted.GPU0, Bytes: 300},
		events.DriverUse{Process: game.ID, Device: scripted.GPU0, Bytes: 500})
	traced.RunOut(scripted.Mem, 900, "CL_OUT_OF_RESOURCES")
	view := fold(t, trace.Events)
	equal(t, "unowned", view.Devices[0].Unowned, new(uint64(200)))
	equal(t, "other device", view.Devices[1].DriverBytes, nil)
	equal(t, "game is traced", view.Processes[1].Traced, false)
	holders := []snapshot.Holder{
		{Process: game.ID, PID: 102, Name: "game", DriverBytes: new(uint64(500))},
		{Process: traced.ID, PID: 101, Name: "traced", Traced: new(uint64(100)), DriverBytes: new(uint64(300))},
	}
	equal(t, "holders", view.Processes[0].Failures[0].Holders, holders)

	trace.Sample(device, events.DriverUse{Process: game.ID, Device: scripted.GPU0, Unknown: true})
	view = fold(t, trace.Events)
	equal(t, "unowned beside an unknown figure", view.Devices[0].Unowned, nil)
	equal(t, "no longer named", view.Processes[0].DriverBytes, nil)
	equal(t, "named without a figure", view.Processes[1].DriverBytes, nil)
	equal(t, "holders later", view.Processes[0].Failures[0].Holders, holders)

	traced.Exit()
	equal(t, "last figure of the exited", fold(t, trace.Events).Processes[0].DriverBytes, new(uint64(300)))
}

func TestExitedProcessKeepsTheDriversFigureFromBeforeItsTeardown(t *testing.T) {
	for name, test := range map[string]struct {
		samples []uint64 // a second apart
		want    uint64
	}{
		"teardown":           {[]uint64{500, 600, 100, 14}, 600},
		"a fall long before": {[]uint64{600, 100, 100, 100, 100}, 100},
		"a dip":              {[]uint64{600, 100, 550}, 550},
	} {
		p := scripted.New().Start("app")
		for _, bytes := range test.samples {
			p.Sample(events.DriverUse{Process: p.ID, Device: scripted.GPU0, Bytes: bytes})
			p.Wait(time.Second)
		}
		p.Exit()
		equal(t, name, *fold(t, p.Events).Processes[0].DriverBytes, test.want)
	}
}

func TestBystandersAreHoldersButNotListed(t *testing.T) {
	p := scripted.New().Start("app")
	p.Info(9, &events.Process{PID: 5, Name: "game", Bystander: true})
	p.Sample(events.DriverUse{Process: 9, Device: scripted.GPU0, Bytes: 500})
	p.RunOut(scripted.Mem, 900, "")
	view := fold(t, startingWith(foldWithin(t, defaultLimits, p.Events).Checkpoint().State))
	equal(t, "processes", len(view.Processes), 1)
	equal(t, "holders", view.Processes[0].Failures[0].Holders,
		[]snapshot.Holder{{Process: 9, PID: 5, Name: "game", DriverBytes: new(uint64(500))}})
}
