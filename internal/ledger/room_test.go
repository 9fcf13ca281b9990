package ledger

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// deepStack is one of many stacks that share their frames, as those of a real program do.
func deepStack(number int) []events.Frame {
	frames := make([]events.Frame, 40)
	for i := range frames {
		line := 2*i + number>>(i%20)&1
		frames[i] = events.Frame{Function: fmt.Sprint("f", i), File: "/home/ana/src/scale.c", Line: line, Module: "/home/ana/scale",
			Offset: uint64(line)}
	}
	return frames
}

func TestFourLargeJobsLeaveAFifthItsNames(t *testing.T) {
	trace, b := scripted.New(), New()
	flush := func() {
		equal(t, "error", b.Apply(trace.Events), nil)
		trace.Events = nil
	}
	before := heapInUse()
	var jobs []scripted.Process
	for range 5 {
		job := startAs(trace, 1000, "large")
		jobs = append(jobs, job)
		for number := range 16000 {
			job.At(deepStack(number)...).Buffer(64)
			flush()
		}
	}
	if used := heapInUse() - before; used > 72<<20 {
		t.Errorf("the books take %d MiB", used>>20)
	}
	for _, uid := range []uint32{1000, 1001} {
		victim := startAs(trace, uid, "victim")
		victim.Line(1).Buffer(8)
		victim.Line(2).RunOut(scripted.Mem, 99, "")
		victim.Exit()
		jobs[4].At(deepStack(1 << 19)...).Buffer(64)
		flush()
		processes := b.Snapshot(snapshot.Query{SitesOf: victim.ID}).Processes
		got := processes[len(processes)-1]
		equal(t, "lines", [2]int{got.Sites[0].Stack.Frames[0].Line, got.Failures[0].Stack.Frames[0].Line}, [2]int{1, 2})
	}
}

func TestOneUserCannotTakeAnothersRoom(t *testing.T) {
	limits := defaultLimits
	limits.stackBytes = 1 << 20
	trace := scripted.New()
	earlier, hog, later := startAs(trace, 1, "earlier"), startAs(trace, 2, "hog"), startAs(trace, 3, "later")
	earlier.Line(1).Buffer(1)
	earlier.Exit()
	for number := range 1000 {
		hog.At(events.Frame{Function: fmt.Sprint(number, strings.Repeat("x", 4000))}).Buffer(1)
	}
	for line := range 100 {
		later.Line(line + 1).Buffer(1)
	}
	b := foldWithin(t, limits, trace.Events)
	view := b.Snapshot(everything)
	equal(t, "forgotten", view.Forgotten, 0)
	equal(t, "named lines", len(byLine(view.Processes[2], atPeak)), 100)
	equal(t, "the hog's bytes", view.Processes[1].Memory.Outstanding, 1000)
	equal(t, "within the limit", b.used.load[stackRoom] < limits.stackBytes*3/2, true)
}

func TestALeakerIsNotForgottenBehindTidySiblings(t *testing.T) {
	for name, tidy := range map[string]func(scripted.Process){
		"that free all":        func(p scripted.Process) { p.Release(p.Buffer(1 << 30)) },
		"that leave a context": func(p scripted.Process) { p.Handle(scripted.Context) },
	} {
		trace := scripted.New()
		leaker, lost := trace.Start("leaker"), trace.Start("lost")
		leaker.Buffer(100)
		leaker.Exit()
		lost.Gap(events.GapLostEvents)
		lost.Exit()
		for range 3 * defaultLimits.exitedProcesses {
			p := trace.Start("tidy")
			tidy(p)
			p.Exit()
		}
		view := fold(t, trace.Events)
		equal(t, name+": the first", view.Processes[0].Name, "leaker")
		equal(t, name+": untidy ones forgotten", view.ForgottenUntidy > 0, name != "that free all")
		equal(t, name+": the doubt outlives its process", view.Certainty, snapshot.Doubtful)
	}
}

func TestStacksOfBalancedCallsGoWithTheirProcess(t *testing.T) {
	trace, limits := scripted.New(), defaultLimits
	limits.exitedProcesses = 4
	for range 200 {
		p := trace.Start("job")
		o := p.Buffer(1)
		p.Line(1).Retain(o)
		p.Release(o, o)
		p.Exit()
	}
	trace.Info(1, &events.Stack{ID: 1 << 20}) // named after its process was forgotten
	equal(t, "stacks", len(foldWithin(t, limits, trace.Events).stackTables), 4)
}

func TestABudgetIsKeptWithAGap(t *testing.T) {
	const budget = 8 << 20
	before := heapInUse()
	b := foldWithin(t, defaultLimits, scripted.New().Start("app").Events)
	b.SetBudget(budget)
	for object := range 300_000 {
		e := creation(0, object)
		e.Stack = events.StackID(object%30_000 + 1)
		batch := []events.Event{e}
		if object < 30_000 {
			batch = append(batch, events.Event{Process: 1, Detail: &events.Stack{ID: e.Stack, Frames: deepStack(object)[:8]}})
		}
		equal(t, "error", b.Apply(batch), nil)
	}
	if used := heapInUse() - before; used > budget {
		t.Errorf("the books take %d KiB", used>>10)
	}
	equal(t, "gaps", gapKinds(b.Snapshot(snapshot.Query{}).Processes[0]), []events.GapKind{events.GapLowMemory})
	equal(t, "certainty", b.Snapshot(snapshot.Query{}).Certainty, snapshot.LowerBound)
	runtime.KeepAlive(b)
}
