package findings_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// expectFirst requires the answer for all processes to be of a kind, and to say some things in this order.
func expectFirst(t *testing.T, p scripted.Process, kind string, phrases ...string) snapshot.Finding {
	t.Helper()
	all := viewOf(p).Findings
	if len(all) == 0 || all[0].Kind != kind {
		t.Fatalf("want %s first, got %+v", kind, all)
	}
	rest := all[0].Summary + " " + all[0].Advice
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is not in its place in %q", phrase, all[0].Summary+" "+all[0].Advice)
		}
	}
	return all[0]
}

// expectLines takes each line as "MiB label purpose".
func expectLines(t *testing.T, b *snapshot.Breakdown, want ...string) {
	t.Helper()
	var got []string
	var sum uint64
	for _, line := range b.Lines {
		got, sum = append(got, strings.TrimSpace(fmt.Sprint(line.Bytes/mib, " ", line.Label, " ", line.Purpose))), sum+line.Bytes
	}
	if !slices.Equal(got, want) || sum != b.Bytes {
		t.Errorf("got %q, adding up to %d of %d; want %q", got, sum, b.Bytes, want)
	}
}

func TestThePeakIsExplainedByWhatWasHeldThen(t *testing.T) {
	p := start()
	warmUp, weights, forward := p.Line(1), p.Line(2), p.Line(3)
	p.Release(warmUp.Buffer(112 * mib))
	loaded := weights.Buffer(48 * mib)
	loop(p, 3, time.Second, func(int) { p.Release(forward.Buffer(50*mib), forward.Buffer(50*mib)) })
	p.Release(loaded)
	p.Exit()
	expectLines(t, expectFirst(t, p, "peak", "148.0 MiB", "100.0 MiB from main (main.c:3)", "48.0 MiB").Held, "100 main.c:3",
		"48 main.c:2")
}

func TestOneLineInSeveralWorkers(t *testing.T) {
	p := start()
	early := p.Start("early")
	early.Release(early.Line(1).Buffer(300 * mib))
	for range 4 {
		p.Start("worker").At(python("load_model", "/u/workers.py", 9)).Buffer(100 * mib)
	}
	expectLines(t, expectFirst(t, p, "peak", "400.0 MiB", "workers.py:9", "in 4 processes", "Share one").Held, "400 workers.py:9")
}

func TestALeakInEveryRankIsOneFinding(t *testing.T) {
	p := start()
	ranks := []scripted.Process{p.Line(7), p.Start("rank").Line(7)}
	loop(p, 30, time.Second, func(int) { ranks[0].Buffer(mib); ranks[1].Buffer(mib) })
	expectFirst(t, p, "growth", "2.0 MiB/s", "main.c:7", "in 2 processes", "60 made")
	if all := viewOf(p).Findings; len(all) != 2 {
		t.Errorf("want growth and the peak, got %+v", all)
	}
}

func TestAFailureInEveryRankIsOneFinding(t *testing.T) {
	p := start()
	for rank := range 2 {
		worker := p.Start("rank")
		worker.Device += events.DeviceID(rank)
		worker.Line(1).Buffer(8000 * mib)
		worker.Line(2).RunOut(scripted.Mem, 500*mib, "CL_MEM_OBJECT_ALLOCATION_FAILURE")
	}
	expectFirst(t, p, "out_of_memory", "rank (PID 102) held", "main.c:1", "main.c:2", "1 other process")
	if all := viewOf(p).Findings; len(all) != 2 {
		t.Errorf("want the failure and the peak, got %+v", all)
	}
}

func TestLookingPastAnAllocator(t *testing.T) {
	helper, constructor := source("upload", "/src/gpu.c", 3), source("Image::Image", "/src/gpu.c", 9)
	named, cache := source("gfx::makeDeviceBuffer", "/src/gpu.c", 5), source("alloc_kv_cache", "/src/gpu.c", 6)
	floats, bytes := source("Grid<float>::Grid", "/src/gpu.c", 7), source("Grid<char>::Grid", "/src/gpu.c", 7)
	mesh, texture := source("load_mesh", "/src/a.c", 1), source("load_texture", "/src/a.c", 2)
	for name, test := range map[string]struct {
		stacks [2][]events.Frame
		sizes  [2]uint64
		want   []string
	}{
		"callers differ": {[2][]events.Frame{{helper, mesh}, {helper, texture}}, [2]uint64{64, 32},
			[]string{"64 a.c:1", "32 a.c:2"}},
		"two layers": {[2][]events.Frame{{helper, constructor, mesh}, {helper, constructor, texture}}, [2]uint64{2, 1},
			[]string{"2 a.c:1", "1 a.c:2"}},
		"one step, run twice": {[2][]events.Frame{{helper, mesh}, {helper, texture}}, [2]uint64{8, 8}, []string{"16 gpu.c:3"}},
		"one caller":          {[2][]events.Frame{{helper, mesh}, {helper, mesh}}, [2]uint64{2, 1}, []string{"3 gpu.c:3"}},
		"its name says so":    {[2][]events.Frame{{named, mesh}, {named, mesh}}, [2]uint64{2, 1}, []string{"3 a.c:1"}},
		"a template": {[2][]events.Frame{{floats, mesh}, {bytes, texture}}, [2]uint64{2, 1},
			[]string{"2 a.c:1", "1 a.c:2"}},
		"its name says for what": {[2][]events.Frame{{cache, mesh}, {cache, mesh}}, [2]uint64{2, 1}, []string{"3 gpu.c:6"}},
		"lines of its own too": {[2][]events.Frame{{helper, mesh}, {source("upload", "/src/gpu.c", 4), texture}}, [2]uint64{2, 1},
			[]string{"2 gpu.c:3", "1 gpu.c:4"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := start()
			for i, stack := range test.stacks {
				p.At(stack...).Buffer(test.sizes[i] * mib)
			}
			expectLines(t, viewOf(p).Peak, test.want...)
		})
	}
}

func TestALineThatRunsAModelIsNoAllocator(t *testing.T) {
	p, step := start(), python("step", "/u/a.py", 10)
	for layer := range 8 {
		within := python(fmt.Sprint("Layer", layer, ".forward"), site+"torch/nn/modules/layers.py", 1)
		p.At(within, step, python("<module>", "/u/a.py", 11)).Buffer(2 * mib)
		p.At(within, step, python("<module>", "/u/a.py", 13)).Buffer(mib)
	}
	expectLines(t, viewOf(p).Peak, "24 a.py:10")
}

func TestAFailureIsNamedPastAnAllocator(t *testing.T) {
	p, helper := start(), python("<lambda>", "/u/a.py", 2)
	p.At(helper, python("<module>", "/u/a.py", 5)).Buffer(7000 * mib)
	p.At(helper, python("<module>", "/u/a.py", 6)).Buffer(1000 * mib)
	p.At(helper, python("<module>", "/u/a.py", 7)).RunOut(scripted.Mem, 500*mib, "CL_MEM_OBJECT_ALLOCATION_FAILURE")
	expectFirst(t, p, "out_of_memory", "from a.py:5", "Then a.py:7 through <lambda> asked")
}

func TestARequestLargerThanAllThatIsHeldIsTheLineToChange(t *testing.T) {
	p := start()
	p.Line(1).Buffer(1000 * mib)
	p.Line(2).RunOut(scripted.Mem, 7500*mib, "CL_MEM_OBJECT_ALLOCATION_FAILURE")
	if line := expectFirst(t, p, "out_of_memory", "main.c:1", "main.c:2", "Ask for less").Line; line.Line != 2 {
		t.Errorf("the finding points at %+v", line)
	}
}

func TestWhoFreedItDecides(t *testing.T) {
	const interpreter = "/usr/bin/python3"
	made, called := python("main", "/u/a.py", 5), python("<module>", "/u/a.py", 9)
	for name, test := range map[string]struct {
		release []events.Frame
		works   bool
		want    string
	}{
		"the program":                {[]events.Frame{python("main", "/u/a.py", 7), called}, true, "peak"},
		"the interpreter's shutdown": {[]events.Frame{native("Py_FinalizeEx", interpreter)}, false, "growth"},
		"a static destructor":        {[]events.Frame{native("exit", "/lib/libc.so.6")}, false, "growth"},
		"the return from a loop":     {[]events.Frame{called}, true, "growth"},
		"the return from a load":     {[]events.Frame{called}, false, "peak"},
		"the collector":              {[]events.Frame{native("gc_collect_main", interpreter), called}, false, "collected_late"},
	} {
		t.Run(name, func(t *testing.T) {
			p := start().At(made, called)
			var kept []scripted.Object
			loop(p, 30, 20*ms, func(int) {
				if kept = append(kept, p.Buffer(mib)); test.works {
					p.Release(p.Handle(scripted.Queue), p.Handle(scripted.Queue), p.Handle(scripted.Queue))
				}
			})
			p.At(test.release...).Release(kept...)
			p.Exit()
			if first := expectFirst(t, p, test.want, "a.py:5"); test.want == "peak" &&
				!strings.Contains(first.Summary, "rose by 30.0 MiB") {
				t.Errorf("the rise is not stated: %s", first.Summary)
			}
		})
	}
}

func TestDestructorsAtTheEndOfMainDoNotHideGrowth(t *testing.T) {
	inMain := func(function string) []events.Frame {
		return []events.Frame{source(function, "/usr/include/c++/12/map", 1), source("main", "/src/main.c", 9)}
	}
	for name, test := range map[string]struct {
		release []events.Frame
		works   bool
		want    string
	}{
		"C++":    {inMain("std::map<int, Image>::~map"), true, "growth"},
		"Rust":   {inMain("core::ptr::drop_in_place<Vec<Image>>"), true, "growth"},
		"clear":  {inMain("std::map<int, Image>::clear"), true, "peak"},
		"a load": {inMain("std::map<int, Image>::~map"), false, "peak"},
	} {
		t.Run(name, func(t *testing.T) {
			p := start().Line(5)
			scratch := p.Line(6)
			var kept []scripted.Object
			loop(p, 30, 20*ms, func(int) {
				if kept = append(kept, p.Buffer(mib)); test.works {
					scratch.Release(scratch.Buffer(4096), scratch.Buffer(4096))
				}
			})
			p.At(test.release...).Release(kept...)
			p.Exit()
			expectFirst(t, p, test.want, "main.c:5")
		})
	}
}

func TestOnlyAHealthyRunIsCalledSo(t *testing.T) {
	keep := func(p scripted.Process, count int, pace time.Duration) {
		var kept []scripted.Object
		loop(p, count, pace, func(int) { kept = append(kept, p.Buffer(mib)) })
		shuttingDown(p).Release(kept...)
	}
	for name, test := range map[string]struct {
		program func(scripted.Process)
		says    string
	}{
		"tidy":              {func(p scripted.Process) {}, "No leak was found. The peak"},
		"one context stays": {func(p scripted.Process) { p.Handle(scripted.Context) }, "No leak was found. The peak"},
		"joined late":       {func(p scripted.Process) { p.Gap(events.GapLateAttach) }, "No growth was seen. The peak"},
		"a blind spot":      {func(p scripted.Process) { p.Gap(events.GapUnhookedAPI) }, "^The peak"},
		"a small leftover":  {func(p scripted.Process) { p.Buffer(4096) }, "^The peak"},
		"too short to tell": {func(p scripted.Process) { keep(p, 5, time.Second) }, "^The peak.* rose by 5.0 MiB.* a load or a leak"},
		"too fast to tell":  {func(p scripted.Process) { keep(p, 40, 0) }, "^The peak.* rose by 40.0 MiB.* a load or a leak"},
	} {
		t.Run(name, func(t *testing.T) {
			p := start().Line(1)
			p.Release(p.Buffer(64 * mib))
			test.program(p.Line(2))
			p.Exit()
			if summary := expectFirst(t, p, "peak").Summary; !regexp.MustCompile(test.says).MatchString(summary) {
				t.Error(summary)
			}
		})
	}
}

func TestGarbageThatWaitsForTheCollector(t *testing.T) {
	node := python("Node.__init__", "/u/a.py", 11)
	for function, want := range map[string]string{"gc_collect_main": "collected_late", "list_clear": "peak"} {
		p := start().At(node)
		freeing := p.At(native(function, "/usr/bin/python3"), node)
		var garbage []scripted.Object
		loop(p, 1000, ms, func(int) {
			if garbage = append(garbage, p.Buffer(4*mib)); len(garbage) == 300 {
				freeing.Release(garbage...)
				garbage = nil
			}
		})
		shuttingDown(p).Release(garbage...)
		p.Exit()
		expectFirst(t, p, want, "a.py:11")
	}
}

func TestAHoldIsTheCauseOnlyIfItKeepsMostOfWhatGrows(t *testing.T) {
	for every, want := range map[int]string{1: "held_by", 10: "growth"} {
		p := start().Line(1)
		views := p.Line(2)
		loop(p, 40, time.Second, func(i int) {
			if buffer := p.Buffer(mib); i%every == 0 {
				views.Child(scripted.Mem, buffer)
				p.Release(buffer)
			}
		})
		if first := expectFirst(t, p, want, "main.c:1"); strings.Contains(first.Summary+first.Advice,
			"main.c:2") != (want == "held_by") {
			t.Errorf("%+v", first)
		}
	}
}

func TestAMomentHasNoVerdict(t *testing.T) {
	p := start().Line(1)
	loop(p, 50, time.Second, func(int) { p.Buffer(mib) })
	m := monitor.New()
	m.Apply(p.Events)
	if got := m.Snapshot(snapshot.Query{AllSites: true, Moment: true}).Findings; len(got) != 1 || got[0].Kind != "peak" {
		t.Errorf("got %+v", got)
	}
}

func fail(p scripted.Process, size uint64, failure events.Failure) {
	e := p.Do(events.OpFail, events.CallID(scripted.Mem), scripted.Object{})
	e.Size, e.Detail = size, &failure
}

func TestOnlyALackOfDeviceMemoryIsOutOfMemory(t *testing.T) {
	for name, test := range map[string]struct {
		size    uint64
		failure events.Failure
		held    uint64
		kind    string
		says    string
	}{
		"above the limit": {3000 * mib, events.Failure{TooLarge: true, Limit: 2048 * mib}, 1, "too_large",
			"952.0 MiB above the 2.0 GiB"},
		"negative":        {math.MaxUint64 - 4, events.Failure{TooLarge: true}, 1, "too_large", "a negative size, -5"},
		"host":            {mib, events.Failure{Host: true}, 1, "failed_call", "Host memory ran out"},
		"unsure and full": {mib, events.Failure{Unsure: true}, 8000, "failed_call", "cannot be known"},
		"unsure, empty":   {mib, events.Failure{Unsure: true}, 1, "peak", ""},
		"invalid":         {mib, events.Failure{Error: "CL_INVALID_VALUE"}, 8000, "peak", ""},
	} {
		t.Run(name, func(t *testing.T) {
			p := start()
			p.Line(1).Buffer(test.held * mib)
			fail(p.Line(2), test.size, test.failure)
			if first := expectFirst(t, p, test.kind, test.says); test.kind == "too_large" &&
				(first.Held != nil || strings.Contains(first.Summary, "main.c:1")) {
				t.Errorf("an innocent holder is named: %+v", first)
			}
		})
	}
}

func TestABacklogOfReleasedBuffers(t *testing.T) {
	for waitEvery, want := range map[int]string{30: "backlog", 1: "peak"} {
		p := start().Line(26)
		loop(p, 30, ms, func(i int) {
			if p.ReleaseQueued(p.Buffer(16*mib), 1); (i+1)%waitEvery == 0 {
				p.Settle(1)
			}
		})
		if first := expectFirst(t, p, want, "main.c:26"); want == "backlog" && !strings.Contains(first.Summary, "Up to 480.0 MiB") {
			t.Error(first.Summary)
		}
	}
}

func TestAReleaseTooMany(t *testing.T) {
	p := start().Line(1)
	buffer := p.Buffer(mib)
	p.Child(scripted.Mem, buffer)
	p.Line(2).Release(buffer)
	p.Line(3).Release(buffer)
	expectFirst(t, p, "extra_release", "main.c:3", "main.c:1")
}

func TestAStepInTheDriversFigure(t *testing.T) {
	for step, want := range map[uint64]string{6000 * mib: "driver_step", 300 * mib: "peak"} { // a library's kernels take as much
		p := start()
		p.Line(1).Allocate(scripted.DevicePointer, 64*mib)
		loop(p, 5, time.Second, func(int) { driverSays(p, 600*mib) })
		p.Line(15).Handle(scripted.Graph)
		loop(p, 3, time.Second, func(int) { driverSays(p, 600*mib+step) })
		if first := expectFirst(t, p, want); want == "driver_step" {
			expectFirst(t, p, want, "5.9 GiB in one step", "between 4s and 5s", "main.c:15", "local memory")
		} else if strings.Contains(first.Summary, "step") {
			t.Error(first.Summary)
		}
	}
}
