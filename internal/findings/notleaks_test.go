package findings_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// notLeaks each return the work of one round. None may be called growth from round 30 on.
var notLeaks = map[string]func(p scripted.Process) func(round int){
	"warm-up, then work at the same site": func(p scripted.Process) func(int) {
		return func(i int) {
			if scratch := p.Buffer(mib); i >= 16 {
				p.Release(scratch)
			}
		}
	},
	"one workspace": func(p scripted.Process) func(int) {
		return func(i int) {
			if scratch := p.Buffer(uint64(1+i%5) * mib); i != 50 {
				p.Release(scratch)
			}
		}
	},
	"sawtooth": func(p scripted.Process) func(int) {
		var cache []scripted.Object
		return func(int) {
			if cache = append(cache, p.Buffer(mib)); len(cache) == 23 {
				p.Release(cache...)
				cache = nil
			}
		}
	},
	"bounded queue of random sizes": func(p scripted.Process) func(int) {
		var queue []scripted.Object
		random := rand.New(rand.NewPCG(1, 2))
		return func(int) {
			if queue = append(queue, p.Buffer(1+random.Uint64N(mib))); len(queue) > 10 {
				p.Release(queue[0])
				queue = queue[1:]
			}
		}
	},
	"a buffer replaced by a larger one, up to a limit": func(p scripted.Process) func(int) {
		buffer := p.Buffer(1)
		return func(i int) {
			p.Release(buffer)
			buffer = p.Buffer(uint64(1+min(i, 12)) * mib)
		}
	},
}

func TestNotLeaksAreNeverCalledGrowth(t *testing.T) {
	for name, program := range notLeaks {
		for _, pace := range []time.Duration{30 * ms, time.Second, time.Hour} {
			t.Run(fmt.Sprint(name, " at ", pace), func(t *testing.T) {
				p := start().Line(1)
				work := program(p)
				loop(p, 120, pace, func(i int) {
					if work(i); i < 30 {
						return
					}
					// It may be looked at, or be killed, after any round.
					trace, ended := *p.Trace, p
					trace.Events, ended.Trace = slices.Clone(p.Events), &trace
					ended.Exit()
					for _, f := range slices.Concat(findingsOf(p), findingsOf(ended)) {
						if f.Kind != snapshot.FindingHeldAtExit && f.Kind != snapshot.FindingPeak {
							t.Fatalf("round %d: %+v", i, f)
						}
					}
				})
			})
		}
	}
}

func TestAServerThatHasLoadedItsDataAndWaits(t *testing.T) {
	p := start().Line(1)
	loop(p, 20, time.Second, func(int) { p.Buffer(mib) })
	p.Wait(time.Minute)
	expectKinds(t, p)
	expect(t, p, "peak", "rose by 20.0 MiB, in 20 allocations, and is still held")
}

func TestWarmUpAndOneLateAllocation(t *testing.T) {
	p := start().Line(1)
	loop(p, 100, ms, func(int) { p.Buffer(mib) })
	p.Wait(10 * time.Second)
	p.Buffer(mib)
	expectKinds(t, p)
}

func TestSetUpThenWorkThenFree(t *testing.T) {
	for _, work := range []time.Duration{0, 5 * ms, time.Second} {
		p := start().Line(1)
		var buffers []scripted.Object
		loop(p, 100, 3*ms, func(i int) { buffers = append(buffers, p.Buffer(uint64(1+i%7)*mib)) })
		expectKinds(t, p)
		p.Wait(work)
		p.Release(buffers...)
		p.Exit()
		expectKinds(t, p)
	}
}

func TestFailureThatARetryMakesGood(t *testing.T) {
	p := start().Line(1)
	cache := p.Allocate(scripted.DevicePointer, 7000*mib)
	p.RunOut(scripted.DevicePointer, 2048*mib, "CUDA_ERROR_OUT_OF_MEMORY")
	p.Release(cache)
	p.Allocate(scripted.DevicePointer, 2048*mib)
	expectKinds(t, p, "out_of_memory")
	expect(t, p, "out_of_memory", "asked for 2.0 GiB", "succeeded afterwards")
}

func TestNothingIsInferredAcrossLostEvents(t *testing.T) {
	p := start().Line(1)
	loop(p, 100, time.Second, func(int) { p.Retain(p.Buffer(mib)) })
	p.Gap(events.GapLostEvents)
	expectKinds(t, p)

	loop(p, 100, time.Second, func(int) { p.Buffer(mib) })
	p.Exit()
	expectKinds(t, p, "growth")
	expect(t, p, "growth", "1.0 MiB/s", "about 200.0 MiB held")
}

func TestPyTorchsCacheIsExplainedNotBlamed(t *testing.T) {
	p := start()
	p.Wait(3 * time.Second)
	p.At(tensorAt(1)...).Handle(scripted.CUDAContext)
	weights, activations := p.At(tensorAt(10)...), p.At(tensorAt(20)...)
	loop(p, 50, 4*ms, func(int) { weights.Allocate(scripted.DevicePointer, 20*mib) })
	loop(p, 25, ms, func(int) { activations.Allocate(scripted.DevicePointer, 20*mib) })
	p.Wait(time.Second)
	p.Exit()
	expectKinds(t, p, "framework_cache")
	expect(t, p, "framework_cache", "PyTorch's pool had taken 1.5 GiB", "need not be those that use it")
	expect(t, p, "peak", "1000.0 MiB taken by PyTorch's pool at step (train.py:10)")
}

func TestASetOfStreamsThatIsMadeSlowly(t *testing.T) {
	p := start().Line(1)
	loop(p, 32, 200*ms, func(int) { p.Handle(scripted.Queue) })
	p.Line(2).Buffer(mib) // the kernels that follow cannot be seen
	expectKinds(t, p)
}

func TestHIPFillsItsPoolOfSignals(t *testing.T) {
	const hip = "/usr/lib/libamdhip64.so.5"
	p := start().At(native("", hip), native("hipDeviceSynchronize", hip), source("main", "/src/a.c", 3))
	loop(p, 32, 0, func(int) { p.Handle(scripted.Signal) })
	p.Exit()
	expectKinds(t, p)
}

func TestMappedAndReleasedStorageIsOrdinary(t *testing.T) {
	p := start().Line(1)
	storage := p.Allocate(scripted.Physical, mib)
	p.Child(scripted.Mapping, storage)
	p.Release(storage)
	expectKinds(t, p)
	p.Exit()
	expectKinds(t, p, "held_at_exit")
}

func TestDriverThatKeepsWhatWeFreeIsNoGrowth(t *testing.T) {
	p := start()
	var buffers []scripted.Object
	loop(p, 30, 0, func(int) { buffers = append(buffers, p.Buffer(100*mib)) })
	loop(p, 30, time.Second, func(i int) { p.Release(buffers[i]); driverSays(p, 4000*mib) })
	expectKinds(t, p)
}

func TestFindingsDoNotDependOnEarlierSnapshots(t *testing.T) {
	p := start().Line(1)
	loop(p, 200, time.Second, func(i int) { p.Retain(p.Buffer(mib)); driverSays(p, uint64(i)*3*mib) })
	watched := monitor.New()
	for batch := range slices.Chunk(p.Events, 7) {
		watched.Apply(batch)
		watched.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
	}
	got, want := watched.Snapshot(snapshot.Query{AllSites: true}).Processes[0].Findings, findingsOf(p)
	if len(want) != 4 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func BenchmarkExplain1000DeepSites(b *testing.B) {
	p := start()
	for line := range 1000 {
		frames := tensorAt(line)
		p.At(slices.Insert(frames, 3, slices.Repeat(frames[3:6], 30)...)...).Allocate(scripted.DevicePointer, mib)
	}
	p.Exit()
	m := monitor.New()
	m.Apply(p.Events)
	for b.Loop() {
		m.Snapshot(snapshot.Query{AllSites: true})
	}
}
