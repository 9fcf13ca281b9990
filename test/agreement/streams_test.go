// Package agreement feeds the same streams to every view and through every way of
// choosing processes, and holds what each says against figures worked out from the script.
package agreement

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
)

const mib = scripted.MiB

// No kernel gives out these PIDs, so the test's machine has no say in who they are.
const (
	launcherPID = 5_000_000 + iota
	shellPID
	workerPID
	helperPID
	strangerPID
)

// figures are a process's, in MiB. Its mark is "", "≥" or "~".
type figures struct {
	traced     bool
	held, peak uint64
	mark       string
}

type scenario struct {
	// helper is what the worker's child does, between the halves of the worker's run.
	helper     func(scripted.Process)
	wantHelper figures
	// These are of the launcher's family as a whole.
	peak uint64
	mark string
}

var wantWorker = figures{traced: true, held: 130, peak: 300}

var scenarios = map[string]scenario{
	"all is seen": {
		helper:     func(p scripted.Process) { p.Buffer(20 * mib); p.Release(p.Buffer(400 * mib)) },
		wantHelper: figures{true, 20, 420, ""}, peak: 520,
	},
	"only some of the bytes count": {
		helper: func(p scripted.Process) {
			p.Block(p.Segment(256*mib), 0, 200*mib)
			p.Buffer(256 * mib)
			p.Last().Traits = events.Layered
			for _, kind := range []events.Kind{events.KindHost, events.KindImported, events.KindHeap + 1} {
				p.Buffer(50 * mib)
				p.Last().Kind = kind
			}
		},
		wantHelper: figures{true, 256, 256, ""}, peak: 386,
	},
	"only the driver knows the helper": {
		helper: func(p scripted.Process) {
			p.Sample(events.DriverUse{Process: p.ID, Device: scripted.GPU0, Bytes: 77 * mib})
		},
		wantHelper: figures{mark: "≥"}, peak: 300, mark: "≥",
	},
	"the helper was joined late": {
		helper:     func(p scripted.Process) { p.Gap(events.GapLateAttach); p.Buffer(20 * mib) },
		wantHelper: figures{true, 20, 20, "≥"}, peak: 300, mark: "≥",
	},
	"the helper's events were lost": {
		helper:     func(p scripted.Process) { p.Buffer(400 * mib); p.Gap(events.GapLostEvents) },
		wantHelper: figures{true, 400, 400, "~"}, peak: 530, mark: "~",
	},
}

// stream is a launcher that starts a worker through a shell; neither of those two makes a
// call. middle is a place after the worker's own peak and before its child starts.
func (s scenario) stream(withStranger bool) (stream []events.Event, middle int) {
	trace := scripted.New()
	start := func(name string, pid int, ancestors ...int) scripted.Process {
		p := trace.Start(name)
		identity := trace.Last().Detail.(*events.Process)
		identity.PID, identity.PPID, identity.Ancestors = pid, ancestors[0], ancestors
		return p.Line(pid % 100)
	}
	worker := start("worker", workerPID, shellPID, launcherPID, 1)
	worker.Buffer(100 * mib)
	meddle := func() {}
	if withStranger {
		stranger := start("stranger", strangerPID, 1)
		meddle = func() {
			stranger.At(events.Frame{Function: "stranger", File: "/home/stranger/x.c", Line: 1}).Buffer(900 * mib)
			stranger.Gap(events.GapLostEvents)
		}
	}
	meddle()
	worker.Release(worker.Buffer(200 * mib))
	trace.Wait(time.Second)
	middle = len(trace.Events)
	s.helper(start("helper", helperPID, workerPID, shellPID, launcherPID, 1))
	meddle()
	worker.Buffer(30 * mib)
	trace.Wait(time.Second)
	return trace.Events, middle
}
