package findings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func start() scripted.Process { return scripted.New().Start("app") }

func TestEventsHoldReleasedContexts(t *testing.T) {
	p := start()
	contexts, queues, buffers, enqueues := p.Line(10), p.Line(11), p.Line(12), p.Line(13)
	loop(p, 20, time.Second, func(i int) {
		context := contexts.Handle(scripted.Context)
		queue, buffer := queues.Child(scripted.Queue, context), buffers.Buffer(mib)
		enqueues.Child(scripted.Event, queue)
		p.Release(buffer, queue, context)
		driverSays(p, uint64(i+1)*400*mib)
	})
	expectKinds(t, p, "untraced_growth", "held_by", "growth")
	expect(t, p, "held_by", "not yet freed", "20 cl_context from main (main.c:10)", "20 live cl_event from main (main.c:13)",
		"No buffer is live")
	expect(t, p, "untraced_growth", "from 800.0 MiB to 7.8 GiB", "from 0 B to 0 B", "20 cl_event from main (main.c:13)")
}

func TestAFewHeldContextsLeadASmallPeak(t *testing.T) {
	p := start()
	contexts, enqueues := p.Line(10), p.Line(13)
	loop(p, 5, time.Second, func(i int) {
		context := contexts.Handle(scripted.Context)
		enqueues.Child(scripted.Event, context)
		p.Release(p.Buffer(mib), context)
		driverSays(p, uint64(i+1)*400*mib)
	})
	p.Exit()
	expectFirst(t, p, "held_by", "5 cl_context", "main.c:13", "The driver counted 2.0 GiB")
}

func TestEventsLeakInALibrary(t *testing.T) {
	const library = "/usr/lib/x86_64-linux-gnu/libclBLAS.so.2"
	p := start().At(native("enqueueKernel", library), native("clblasSgemm", library), source("solve", "/src/solve.c", 40))
	loop(p, 600, 100*ms, func(int) { p.Handle(scripted.Event) })
	expect(t, p, "growth", "cl_event grows 60", "solve (solve.c:40) via clblasSgemm in clBLAS", "600 made, none freed")
}

func TestRetainWithoutRelease(t *testing.T) {
	p := start()
	creates, retains := p.Line(1), p.Line(2)
	loop(p, 3, ms, func(int) { o := creates.Buffer(mib); retains.Retain(o); p.Release(o) })
	p.Exit()
	expectKinds(t, p, "held_by", "held_at_exit")
	expect(t, p, "held_by", "3.0 MiB in 3 cl_mem from main (main.c:1)", "3 references left by clRetainMemObject at main (main.c:2)")
}

func TestEachJobReleasesFewerFrames(t *testing.T) {
	p := start().Line(7)
	job := func(int) {
		var frames []scripted.Object
		loop(p, 8, ms, func(int) { frames = append(frames, p.Buffer(mib)) })
		p.Release(frames[2:]...)
	}
	loop(p, 9, time.Minute, job)
	mark := p.Now
	job(0)
	expect(t, p, "growth", "2.0 MiB/min", "80 made, 60 freed, 20.0 MiB held")
	p.Exit()
	m := monitor.New()
	m.Apply(p.Events)
	got := m.Snapshot(snapshot.Query{AllSites: true, Since: mark}).Processes[0].Findings
	if len(got) != 1 || got[0].Summary != "Held at exit: 2.0 MiB in 2 cl_mem from main (main.c:7)." {
		t.Errorf("since the mark: %+v", got)
	}
}

func TestPythonKeepsBuffersUntilItShutsDown(t *testing.T) {
	p := start().At(native("", site+"pyopencl/_cl.cpython-312-x86_64-linux-gnu.so"),
		python("__init__", site+"pyopencl/array.py", 600), python("trial", "/home/u/sim.py", 31))
	var kept []scripted.Object
	loop(p, 50, 10*ms, func(int) { kept = append(kept, p.Buffer(mib)) })
	p.Wait(time.Minute)
	p.At(native("_Py_Dealloc", "/usr/bin/python3.12"), native("Py_FinalizeEx", "/usr/bin/python3.12")).Release(kept...)
	p.Exit()
	expect(t, p, "growth", "trial (sim.py:31)", "50 made, none freed, 50.0 MiB held to the end")
}

func TestPoolRatchetsUp(t *testing.T) {
	p := start().Line(5)
	loop(p, 6, time.Minute, func(i int) { p.Allocate(scripted.DevicePointer, 64*mib<<i) })
	expectKinds(t, p, "ratchet", "growth")
	expect(t, p, "ratchet", "6 ever larger blocks", "from 64.0 MiB to 2.0 GiB", "held 3.9 GiB where 2.0 GiB would do")
}

func TestShortRatchetThatIsFreedInTheEnd(t *testing.T) {
	for pace, want := range map[time.Duration][]string{300 * ms: {"ratchet"}, 0: nil} { // else it loads layers of growing width
		p := start().Line(5)
		var pool []scripted.Object
		loop(p, 4, pace, func(i int) { pool = append(pool, p.Buffer(uint64(i+1)*100*mib)) })
		p.Release(pool...)
		p.Exit()
		expectKinds(t, p, want...)
	}
}

func TestFullInNeedsASteadyPace(t *testing.T) {
	p := start().Line(5)
	loop(p, 64, time.Second, func(int) { p.Release(p.Handle(scripted.Queue)); p.Buffer(64 * mib) })
	expect(t, p, "growth", "is full in about 6") // some 64 s, since half of 8 GiB is left
	p.Wait(time.Minute)
	if summary := findingsOf(p)[0].Summary; !strings.Contains(summary, "grew") || strings.Contains(summary, "full in") {
		t.Errorf("after a rest: %s", summary)
	}
}

func TestLateFailureNamesEveryHolder(t *testing.T) {
	p := start()
	engine, game, elsewhere := p.Start("engine"), p.Start("game"), p.Start("elsewhere")
	p.Buffer(1024 * mib)
	weights := engine.Buffer(5120 * mib)
	elsewhere.Device = scripted.GPU1
	elsewhere.Buffer(mib)
	driverSays(game, 2048*mib)
	p.Line(9).RunOut(scripted.Event, 0, "CL_MEM_OBJECT_ALLOCATION_FAILURE")
	engine.Release(weights)
	expect(t, p, "out_of_memory", "main (main.c:9) called clEnqueueNDRangeKernel, which failed with CL_MEM_OBJECT_ALLOCATION_FAILURE",
		"engine (PID 102) held 5.0 GiB and game (PID 103) held 2.0 GiB, and this process only 1.0 GiB.")
}

func TestAFailureAndItsRetryAreOneFinding(t *testing.T) {
	p := start()
	loop(p, 2, ms, func(int) { p.At(tensorAt(58)...).RunOut(scripted.DevicePointer, 1<<40, "CUDA_ERROR_OUT_OF_MEMORY") })
	expectKinds(t, p, "out_of_memory")
	expect(t, p, "out_of_memory", "step (train.py:58)", "1.0 TiB", "2 times")
}

func TestSignalsOutnumberThoseDestroyed(t *testing.T) {
	const hip = "/opt/rocm/lib/libamdhip64.so.6"
	p := start().At(native("", hip), native("hipMemcpyAsync", hip), source("upload", "/src/io.cpp", 88))
	p.Allocate(scripted.HSAMemory, 64*mib)
	loop(p, 100, 25*ms, func(int) { p.Handle(scripted.Signal); p.Release(p.Handle(scripted.Signal)) })
	expectKinds(t, p, "growth")
	expect(t, p, "growth", "hsa_signal_t grows", "upload (io.cpp:88), from hipMemcpyAsync", "200 made, 100 freed")
}

func TestContextOnADeviceThatIsNotUsed(t *testing.T) {
	p := start()
	stray := p.At(tensorAt(12)...)
	stray.Handle(scripted.CUDAContext)
	p.Device = scripted.GPU1
	p.Handle(scripted.CUDAContext)
	p.Allocate(scripted.DevicePointer, mib)
	driverSays(stray, 500*mib)
	expectKinds(t, p, "idle_context")
	expect(t, p, "idle_context", "01:00.0", "step (train.py:12)", "500.0 MiB")

	p.Gap(events.GapLateAttach)
	expectKinds(t, p)
}

func TestAContextThatOnlyTheShutdownFreesIsIdleToo(t *testing.T) {
	p := start().Line(4)
	context := p.Handle(scripted.CUDAContext)
	driverSays(p, 500*mib)
	shuttingDown(p).Release(context)
	p.Exit()
	expectFirst(t, p, "idle_context", "main.c:4", "500.0 MiB")
}

func TestHandlesThatComeWithGrowingMemoryAreNoSecondFinding(t *testing.T) {
	p := start().Line(4)
	loop(p, 200, 20*ms, func(int) { p.Buffer(mib); p.Handle(scripted.Event) })
	expectKinds(t, p, "growth")
}

func TestALineCountsAllItsStacksThatKeep(t *testing.T) {
	p := start()
	once, interpreted, compiled := p.Line(4), p.Line(4), p.Line(4)
	once.Buffer(100 * mib)
	loop(p, 6, time.Second, func(int) { interpreted.Buffer(mib) })
	loop(p, 34, time.Second, func(int) { compiled.Buffer(mib) })
	expect(t, p, "growth", "40 made, none freed, 40.0 MiB held")
}

func TestGraphsRiseWithTheDriversFigure(t *testing.T) {
	p := start()
	p.Allocate(scripted.DevicePointer, 1024*mib)
	graphs := p.Line(3)
	loop(p, 60, time.Second, func(i int) { graphs.Handle(scripted.Graph); driverSays(p, uint64(1500+2*i)*mib) })
	driverSays(p, 100*mib)
	p.Exit()
	expect(t, p, "untraced_growth", "2.0 MiB/s", "from 1.0 GiB to 1.0 GiB", "60 CUgraphExec from main (main.c:3)")
}

func TestFewDriverSamplesSufficeBesideGrowingHandles(t *testing.T) {
	p := start().Line(3)
	loop(p, 140, 100*ms, func(i int) {
		if p.Handle(scripted.Graph); i == 2 || i == 54 || i == 104 {
			driverSays(p, uint64(520+i/2)*mib)
		}
	})
	expect(t, p, "untraced_growth", "from 547.0 MiB to 572.0 MiB", "140 CUgraphExec")
}

func TestCommunicatorsPileUpOutsideTheCache(t *testing.T) {
	const nccl = site + "nvidia/nccl/lib/libnccl.so.2"
	p := start()
	p.At(tensorAt(1)...).Allocate(scripted.DevicePointer, 1024*mib)
	at := func(inner string, line int) scripted.Process {
		return p.At(native(inner, nccl), native("ncclCommInitRank", nccl), native("", site+"torch/lib/libtorch_cuda.so"),
			python("make_group", "/home/u/dist.py", line))
	}
	channels, buffers, other := at("initChannel", 141), at("allocBuffers", 141), at("allocBuffers", 200)
	loop(p, 24, 10*time.Second, func(int) {
		channels.Allocate(scripted.DevicePointer, 5*mib)
		buffers.Allocate(scripted.DevicePointer, 30*mib)
		other.Allocate(scripted.DevicePointer, mib)
	})
	expectKinds(t, p, "growth", "growth", "framework_cache")
	expect(t, p, "growth", "Memory grows 3.5 MiB/s at make_group (dist.py:141) via ncclCommInitRank in nccl: 48 made, "+
		"none freed, 840.0 MiB held.")
}

func TestPeerNeverClosesWhatItOpens(t *testing.T) {
	p := start().Line(20)
	p.At(tensorAt(1)...).Handle(scripted.CUDAContext)
	loop(p, 3, ms, func(int) { p.Handle(scripted.IPC); p.Last().Kind = events.KindImported })
	p.Exit()
	expectKinds(t, p, "held_at_exit")
	expect(t, p, "held_at_exit", "3 CUipcMemHandle from main (main.c:20)")
}

func TestChildrenOutliveTheHolder(t *testing.T) {
	p := start()
	p.Allocate(scripted.DevicePointer, 2048*mib)
	p.Exit()
	p.Info(p.ID, &events.Survivors{Children: []events.Survivor{{PID: 7, Name: "loader"}, {PID: 8, Name: "loader"}}})
	expect(t, p, "orphaned", "2.0 GiB", "children keep the device open", "loader (PID 7) and loader (PID 8)")
	p.Info(p.ID, &events.Survivors{})
	expectKinds(t, p, "held_at_exit")
}

func TestNeighbourThatCameAndWentIsOnTheTimeline(t *testing.T) {
	engine := start()
	engine.Buffer(100)
	engine.Wait(time.Second)
	neighbour := engine.Start("neighbour")
	neighbour.Buffer(900)
	neighbour.Exit()
	engine.Wait(time.Minute)
	m := monitor.New()
	m.Apply(engine.Events)
	view := m.Snapshot(snapshot.Query{Timelines: true})
	var highs []uint64
	for _, point := range view.Devices[0].Timeline {
		highs = append(highs, point.Max)
	}
	if !slices.Equal(highs, []uint64{100, 1000, 100}) || view.Processes[1].Timeline[0].Max != 900 {
		t.Errorf("device %v, neighbour %v", highs, view.Processes[1].Timeline)
	}
}

func TestGrowthAtAnyTimeScale(t *testing.T) {
	for _, pace := range []time.Duration{0, 10 * ms, time.Second, time.Hour} {
		for _, rounds := range []int{25, 100, 5000} {
			t.Run(fmt.Sprint(rounds, "x", pace), func(t *testing.T) {
				p := start().Line(1)
				loop(p, rounds, pace, func(int) { scratch := p.Buffer(mib); p.Buffer(4096); p.Release(scratch) })
				p.Wait(20 * ms)
				p.Exit()
				expect(t, p, "growth", "main.c:1")
			})
		}
	}
}

func TestGrowthDespiteAnUnevenClock(t *testing.T) {
	p := start().Line(1)
	loop(p, 40, 0, func(i int) {
		p.Buffer(mib)
		p.Release(p.Handle(scripted.Queue))
		p.Wait(map[int]time.Duration{0: 2 * time.Second, 36: 30 * ms}[i]) // a compilation, and a busy machine
	})
	p.Exit()
	expect(t, p, "growth", "40 made")
}

func TestGrowthThatStartsAfterAWeek(t *testing.T) {
	p := start().Line(1)
	loop(p, 7*24*60, time.Minute, func(int) { p.Release(p.Buffer(mib)) })
	loop(p, 6*60, time.Minute, func(int) { p.Buffer(mib) })
	expect(t, p, "growth", "main.c:1")
}

func TestGrowthSpreadOverManySites(t *testing.T) {
	p := start()
	loop(p, 60, time.Second, func(i int) { p.Line(i + 1).Buffer(mib) })
	expect(t, p, "growth", "60.0 MiB/min", "no single line", "main.c:60")
}

func TestAPoolThatIsNotWatchedGrows(t *testing.T) {
	p := start()
	p.Wait(3 * time.Second)
	p.At(tensorAt(10)...).Allocate(scripted.DevicePointer, 512*mib)
	kept := p.At(tensorAt(42)...)
	loop(p, 50, 20*ms, func(int) { kept.Allocate(scripted.DevicePointer, 20*mib) })
	p.Wait(700 * ms)
	p.Exit()
	expectKinds(t, p, "growth")
	expect(t, p, "growth", "PyTorch's pool grew", "took its new blocks at step (train.py:42), but any line")
}

func TestTheCallerOfASharedHelperIsNamed(t *testing.T) {
	p, helper := start(), python("load", "/u/job.py", 4)
	keeps, churns := p.At(helper, python("cache", "/u/job.py", 6)), p.At(helper, python("step", "/u/job.py", 9))
	loop(p, 30, time.Second, func(int) { keeps.Buffer(mib); p.Release(churns.Buffer(mib)) })
	p.Exit()
	expect(t, p, "growth", "cache (job.py:6) through load: 30 made, none freed")
	expect(t, p, "held_at_exit", "from cache (job.py:6) through load.")
}

func TestBytesDoNotCrowdOutHandles(t *testing.T) {
	p := start()
	for line := range 9 {
		p.Line(line + 1).Buffer(mib)
	}
	queues := p.Line(50)
	loop(p, 25, 0, func(int) { queues.Handle(scripted.Queue) })
	p.Wait(time.Second)
	p.Exit()
	told := func(f snapshot.Finding) bool {
		return strings.Contains(f.Summary, "25 cl_command_queue from main (main.c:50)")
	}
	if !slices.ContainsFunc(findingsOf(p), told) {
		t.Errorf("the queues were crowded out: %+v", findingsOf(p))
	}
}
