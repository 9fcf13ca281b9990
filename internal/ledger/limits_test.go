package ledger

import (
	"runtime"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestTooManyObjectsMarkOnlyTheirProcess(t *testing.T) {
	trace := scripted.New()
	flood, quiet := trace.Start("flood"), trace.Start("quiet")
	for range tinyLimits.objectsPerProcess + 5 {
		flood.Buffer(1)
	}
	quiet.Buffer(1)
	view := foldWithin(t, tinyLimits, trace.Events).Snapshot(everything)
	equal(t, "gap", [2]uint64{uint64(len(view.Processes[0].Gaps)), view.Processes[0].Gaps[0].Count}, [2]uint64{1, 5})
	equal(t, "quiet", view.Processes[1].Certainty, snapshot.Exact)
}

func TestTooManySitesLoseStacksButNoBytes(t *testing.T) {
	p := scripted.New().Start("app")
	for line := range tinyLimits.sitesPerProcess + 4 {
		p.Line(line).Buffer(10)
	}
	got := foldWithin(t, tinyLimits, p.Events).Snapshot(everything).Processes[0]
	equal(t, "outstanding, stackless", [3]uint64{got.Memory.Outstanding, got.Stackless, got.StacklessBytes}, [3]uint64{100, 4, 40})
	equal(t, "gaps", got.Gaps, nil)
}

func TestTooManyFailuresAreStillCounted(t *testing.T) {
	p := scripted.New().Start("app")
	for size := range uint64(10) {
		p.RunOut(scripted.Mem, size+1, "CL_INVALID_VALUE")
		p.Last().Detail = &events.Failure{Error: "CL_INVALID_VALUE"}
	}
	p.RunOut(scripted.Mem, 99, "CL_OUT_OF_RESOURCES")
	failures := foldWithin(t, tinyLimits, p.Events).Snapshot(everything).Processes[0].Failures
	equal(t, "entries", len(failures), 4)
	equal(t, "the rest", failures[2].Count, 8)
	equal(t, "the lack of memory", failures[3].Error, "CL_OUT_OF_RESOURCES")
}

func TestForgottenProcessesLeaveNothingBehind(t *testing.T) {
	trace := scripted.New()
	for range 100 {
		p := trace.Start("job")
		o := p.Line(1).Buffer(10)
		p.Line(2).Retain(o)
		p.Line(3).Release(o)
		p.RunOut(scripted.Mem, 1, "")
		p.Exit()
	}
	b := foldWithin(t, tinyLimits, trace.Events)
	view := b.Snapshot(everything)
	equal(t, "totals", figuresOf(view.Memory), figures{10, 1000, 1000})
	equal(t, "kept and forgotten", [2]uint64{uint64(len(view.Processes)), view.Forgotten}, [2]uint64{2, 98})
	equal(t, "room", b.used, usedRoom{load: load{2, 2 * b.processes[0].stacks.bytes}, exited: 2, failures: 2, parts: 2, remains: 2,
		devices: 2})
	equal(t, "stacks", len(b.stackTables), 6)
	equal(t, "newest stack", view.Processes[1].Sites[0].Stack.Frames[0].Line, 1)
}

func TestThreadsThatComeAndGoTakeBoundedRoom(t *testing.T) {
	p := scripted.New().Start("app")
	for p.Thread = 1; p.Thread < 100; p.Thread++ {
		p.Release(p.Buffer(1))
	}
	b := foldWithin(t, tinyLimits, p.Events)
	if threads := len(b.processes[0].releaseCalls); threads > tinyLimits.threadsPerProcess || b.used.objects != threads {
		t.Errorf("%d threads keep %d objects", threads, b.used.objects)
	}
	equal(t, "gaps", b.Snapshot(everything).Processes[0].Gaps, nil)
}

func TestRoomOfASpikeIsReturned(t *testing.T) {
	p := scripted.New().Start("app")
	var spike []scripted.Object
	for range 5000 {
		spike = append(spike, p.Buffer(1))
	}
	parent := p.Buffer(100)
	view := p.Child(scripted.Mem, parent)
	p.Release(spike...)
	p.Release(parent, view)
	p.Wait(time.Minute)
	p.Undo(view)
	b := foldWithin(t, defaultLimits, p.Events)
	equal(t, "slots", b.processes[0].objects.slots, 3)
	equal(t, "outstanding", b.total.Outstanding, 100)
}

func heapInUse() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestALiveObjectTakesAtMost160Bytes(t *testing.T) {
	const objects = 1<<17 + 1 // the index has just doubled
	before := heapInUse()
	b := filled(t, 1, objects)
	if each := (heapInUse() - before) / objects; each > 160 {
		t.Errorf("a live object takes %d bytes", each)
	}
	runtime.KeepAlive(b)
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	b, load := filled(t, 4, 1000), newChurn(4, 1000, true)
	run := func() { equal(t, "failed", b.Apply(load.next()) != nil, false) }
	for range 200 {
		run()
	}
	if allocations := testing.AllocsPerRun(50, func() { _ = b.Apply(load.next()) }); allocations > 0 {
		t.Errorf("%v allocations for each batch", allocations)
	}
}
