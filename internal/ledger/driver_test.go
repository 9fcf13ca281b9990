package ledger

import (
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// poll has the driver give a process's figure, in MiB, once a second.
func poll(p scripted.Process, figures ...uint64) {
	for _, figure := range figures {
		p.Wait(time.Second)
		p.Sample(events.DriverUse{Device: scripted.GPU0, Bytes: figure * mib},
			events.DriverUse{Process: p.ID, Device: scripted.GPU0, Bytes: figure * mib})
	}
}

func TestStepsInTheDriversFigure(t *testing.T) {
	type step struct {
		at, size, kept uint64 // in seconds and MiB
		startUp        bool
	}
	for name, test := range map[string]struct {
		run  func(scripted.Process)
		want []step
	}{
		"a launch takes local memory": {func(p scripted.Process) { poll(p, 16884, 16884) }, []step{{4, 16384, 16384, false}}},
		"and gives it back":           {func(p scripted.Process) { poll(p, 2500, 2500, 500) }, []step{{4, 2000, 0, false}}},
		"just before the exit":        {func(p scripted.Process) { poll(p, 2500); p.Exit() }, []step{{4, 2000, 2000, false}}},
		"a second context": {func(p scripted.Process) { poll(p, 900); p.Handle(scripted.CUDAContext); poll(p, 900) },
			[]step{{4, 400, 400, true}}},
		"a traced allocation":        {func(p scripted.Process) { p.Buffer(2000 * mib); poll(p, 2500, 2500) }, nil},
		"one that has yet to return": {func(p scripted.Process) { poll(p, 2500); p.Buffer(2000 * mib); poll(p, 2500, 2500) }, nil},
		"one that is backed later": {func(p scripted.Process) { p.Buffer(2000 * mib); poll(p, 500, 500, 500, 500, 2500, 2500) },
			nil},
		"one that the runtime caches": {func(p scripted.Process) {
			p.Release(p.Buffer(2000 * mib))
			poll(p, 2500, 2500, 2500,
				2500)
		}, nil},
		"kernels that are loaded": {func(p scripted.Process) { poll(p, 520, 550, 560, 560) }, nil},
	} {
		p := scripted.New().Start("app")
		p.Handle(scripted.CUDAContext)
		poll(p, 500, 500, 500)
		test.run(p)
		var got []step
		for _, s := range foldResuming(t, p.Events).Processes[0].DriverSteps {
			got = append(got, step{uint64(s.At.Seconds()), s.Bytes / mib, s.Kept / mib, s.StartUp})
		}
		equal(t, name, got, test.want)
	}
}

func TestAProcessThatLeavesTheDeviceUnseenIsInDoubt(t *testing.T) {
	p := scripted.New().Start("app")
	p.Buffer(mib)
	poll(p, 500)
	absent := func(seconds int) []events.GapKind {
		for range seconds {
			p.Wait(time.Second)
			p.Sample(events.DriverUse{Device: scripted.GPU0})
		}
		return gapKinds(fold(t, p.Events).Processes[0])
	}
	equal(t, "while it may be dying", absent(2), nil)
	p.Release(p.Handle(scripted.CUDAContext))
	equal(t, "between two contexts", absent(5), nil)
	p.Handle(scripted.CUDAContext)
	equal(t, "later", absent(5), []events.GapKind{events.GapOffDevice})
}

func TestIdlenessNeedsEvidence(t *testing.T) {
	sample := func(p scripted.Process, own, device *uint8, seconds int) {
		for range seconds {
			p.Wait(time.Second)
			p.Sample(events.DriverUse{Device: scripted.GPU0, Utilisation: device},
				events.DriverUse{Process: p.ID, Device: scripted.GPU0, Utilisation: own})
		}
	}
	watchEnqueues := func(p scripted.Process) {
		p.Info(0, &events.Call{ID: 200, Name: "clEnqueueNDRangeKernel", API: "opencl", Submits: true})
		p.Info(0, &events.Deep{})
	}
	idle, busy := new(uint8(0)), new(uint8(90))
	const unknown = -1
	for name, test := range map[string]struct {
		run                 func(scripted.Process)
		lastActive, idleFor int // in seconds
	}{
		"no word of its work":            {func(p scripted.Process) { sample(p, nil, nil, 60) }, unknown, unknown},
		"someone works on its device":    {func(p scripted.Process) { sample(p, nil, busy, 60) }, unknown, unknown},
		"nobody works on its device":     {func(p scripted.Process) { sample(p, nil, idle, 60) }, 0, 59},
		"a loop that allocates nothing":  {func(p scripted.Process) { sample(p, busy, busy, 60) }, 60, 0},
		"it stops, and a neighbour goes": {func(p scripted.Process) { sample(p, busy, busy, 20); sample(p, idle, busy, 40) }, 20, 40},
		"evidence comes late": {func(p scripted.Process) { sample(p, nil, nil, 50); sample(p, idle, idle, 10) }, unknown,
			9},
		"its enqueues are watched": {func(p scripted.Process) { watchEnqueues(p); p.Wait(time.Minute) }, 0, 60},
		"but it uses CUDA too": {func(p scripted.Process) {
			watchEnqueues(p)
			p.Handle(scripted.CUDAContext)
			p.Wait(time.Minute)
		}, unknown, unknown},
		"but it uses OpenGL too": {func(p scripted.Process) { watchEnqueues(p); p.Gap(events.GapUnhookedAPI); p.Wait(time.Minute) },
			unknown, unknown},
	} {
		p := scripted.New().Start("app")
		p.Buffer(1)
		test.run(p)
		seconds := func(d *time.Duration) int {
			if d == nil {
				return unknown
			}
			return int(d.Seconds())
		}
		got := foldResuming(t, p.Events).Processes[0]
		equal(t, name, [2]int{seconds(got.LastActiveAt), seconds(got.IdleFor)}, [2]int{test.lastActive, test.idleFor})
	}
}

func TestSensorsNeedNoFigureOfMemory(t *testing.T) {
	trace := scripted.New()
	trace.Sample(events.DriverUse{Device: scripted.GPU0, Unknown: true, Utilisation: new(uint8(7)), Celsius: new(int32(61)),
		Milliwatts: new(uint32(9))})
	trace.Wait(time.Second)
	d := foldResuming(t, trace.Events).Devices[0]
	equal(t, "sensors", [3]int{int(*d.Utilisation), int(*d.Celsius), int(*d.Milliwatts)}, [3]int{7, 61, 9})
}

func TestOneCertaintyForProcessesDevicesAndTheWhole(t *testing.T) {
	trace := scripted.New()
	clean, unseen := trace.Start("cuda"), trace.Start("egl")
	clean.Buffer(8)
	trace.Sample(events.DriverUse{Process: clean.ID, Device: scripted.GPU0, Bytes: 8},
		events.DriverUse{Process: unseen.ID, Device: scripted.GPU1, Bytes: 9})
	type certainties = [5]snapshot.Certainty
	const exact, lower = snapshot.Exact, snapshot.LowerBound
	view := foldResuming(t, trace.Events)
	equal(t, "the gap", [2][]events.GapKind{gapKinds(view.Processes[1]), {view.Gaps[0].Kind}},
		[2][]events.GapKind{{events.GapUntraced}, {events.GapUntraced}})
	equal(t, "processes, devices, whole",
		certainties{view.Processes[0].Certainty, view.Processes[1].Certainty, view.Devices[0].Certainty, view.Devices[1].Certainty,
			view.Certainty},
		certainties{exact, lower, exact, lower, lower})

	unseen.Exit()
	view = foldWithin(t, defaultLimits, trace.Events).Snapshot(snapshot.Query{LiveOnly: true})
	equal(t, "after its exit: of the peak, and of what is held", certainties{view.Certainty, view.LiveCertainty},
		certainties{lower, exact})
}
