package gate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

var types = []string{"cl_mem", "cl_event", "cl_command_queue"}

func clean(p scripted.Process) { p.Release(p.Buffer(1024)) }
func leaky(p scripted.Process) { p.Buffer(1024) }

func growing(p scripted.Process) {
	for range 50 {
		p.Buffer(1024)
		p.Wait(100 * time.Millisecond)
	}
}

func inCache(program func(scripted.Process)) func(scripted.Process) {
	return func(p scripted.Process) { program(p.At(events.Frame{Module: "/env/torch/lib/libc10_cuda.so"})) }
}

// startingHIP begins with a hipMalloc, inside which the stripped runtime starts.
func startingHIP(program func(scripted.Process)) func(scripted.Process) {
	return func(p scripted.Process) {
		at := func(offset uint64) scripted.Process {
			return p.At(events.Frame{Function: "hipMalloc", Module: "/usr/lib/libamdhip64.so.5", Offset: offset})
		}
		p.Wait(time.Second)
		at(0x1b439d).Buffer(scripted.MiB)
		program(at(0x1b4002))
	}
}

func taking(size uint64) func(scripted.Process) {
	return func(p scripted.Process) { p.Release(p.Buffer(size)) }
}

func runningAhead(p scripted.Process) {
	for range 4 {
		p.ReleaseQueued(p.Buffer(1024), 1)
	}
	p.Settle(1)
}

func besideUntracedChild(p scripted.Process) {
	clean(p)
	child := p.Start("egl")
	p.Sample(events.DriverUse{Process: child.ID, Device: p.Device, Bytes: scripted.MiB})
	child.Exit()
}

// withChildren runs more children than the ledger remembers, after a first one.
func withChildren(first func(scripted.Process)) func(scripted.Process) {
	return func(p scripted.Process) {
		for program, i := first, 0; i < 3000; program, i = clean, i+1 {
			child := p.Start("child").Line(1)
			program(child)
			child.Exit()
		}
	}
}

// freedIn frees all that a program made, from a function or without a stack.
func freedIn(function string, program func(scripted.Process)) func(scripted.Process) {
	return func(p scripted.Process) {
		program(p)
		if p.Stack = 0; function != "" {
			p = p.At(events.Frame{Function: function, Module: "/lib/libc.so.6"})
		}
		for _, e := range p.Events {
			if e.Op == events.OpCreate {
				p.Release(scripted.Object{Type: e.Type, Handle: e.Handle})
			}
		}
	}
}

func inTest(program func(scripted.Process)) func(scripted.Process) {
	return func(p scripted.Process) {
		program(p.At(events.Frame{Function: "TestBig.test_hungry", File: "/src/test_gpu.py", Line: 3, Python: true}))
	}
}

func run(program func(scripted.Process)) (*monitor.Monitor, *snapshot.Snapshot) {
	p := scripted.New().Start("app").Line(1)
	program(p)
	p.Exit()
	m := monitor.New()
	m.Apply(p.Events)
	return m, m.Snapshot(snapshot.Query{AllSites: true})
}

func withGap(kind events.GapKind, program func(scripted.Process)) func(scripted.Process) {
	return func(p scripted.Process) { program(p); p.Gap(kind) }
}

func TestJudge(t *testing.T) {
	for name, test := range map[string]struct {
		failOn, rules string
		warmup        time.Duration
		accept        []string
		base          func(scripted.Process)
		program       func(scripted.Process)
		want          int
		says          string
	}{
		"clean": {failOn: "leak,growth,leak:cl_mem,peak:1K", program: clean, want: Passed, says: "passed"},
		"leak": {failOn: " LEAK ", program: leaky, want: Failed,
			says: "held 1.0 KiB in 1 cl_mem at exit, from main (main.c:1)"},
		"one leak no growth":  {failOn: "growth", program: leaky, want: Passed},
		"growth":              {failOn: "growth", program: growing, want: Failed, says: "50.0 KiB in 50 cl_mem"},
		"peak":                {failOn: "peak:1023", program: clean, want: Failed, says: "1024 bytes"},
		"handle is no memory": {failOn: "leak", program: func(p scripted.Process) { p.Handle(scripted.Queue) }, want: Passed},
		"handle": {failOn: "leak:cl_command_queue", program: func(p scripted.Process) { p.Handle(scripted.Queue) },
			want: Failed},
		"type not watched": {failOn: "leak:cl_event", program: clean, want: CannotTell, says: "--deep"},
		"no call":          {failOn: "leak", program: func(scripted.Process) {}, want: CannotTell, says: "no GPU call"},
		"only the heap": {failOn: "leak", want: CannotTell, program: func(p scripted.Process) {
			p.Allocate(scripted.HeapBlock, 1)
			p.Last().Kind = events.KindHeap
		}},
		"a lost release is no leak": {failOn: "leak,growth,peak:1", program: withGap(events.GapLostEvents, growing),
			want: CannotTell, says: "lost_events"},
		"late and clean": {failOn: "leak", program: withGap(events.GapLateAttach, clean), want: CannotTell},
		"late and leaky": {failOn: "leak", program: withGap(events.GapLateAttach, leaky), want: Failed},
		"a child still runs": {failOn: "leak", program: func(p scripted.Process) { p.Start("child").Buffer(1) },
			want: CannotTell, says: "still running"},
		"a child leaks": {failOn: "leak",
			program: func(p scripted.Process) { c := p.Start("a\x1bb"); c.Buffer(1); c.Exit() }, want: Failed,
			says: `a\x1bb (PID 102)`},
		"cache":                   {failOn: "leak", program: inCache(leaky), want: Passed, says: "suppressed sites: 1"},
		"HIP starts in hipMalloc": {failOn: "leak", warmup: time.Millisecond, program: startingHIP(clean), want: Passed},
		"which leaks": {failOn: "leak", program: startingHIP(leaky), want: Failed,
			says: "failed:\n  app (PID 101) held 1.0 KiB"},
		"growing cache": {failOn: "growth", program: inCache(growing), want: Failed},
		"suppressed": {failOn: "leak,growth", rules: "file:main.c", program: growing, want: Passed,
			says: "suppressed sites: 1"},
		"not suppressed": {failOn: "leak", rules: "file:other.c", program: leaky, want: Failed},
		"within the warm-up": {failOn: "leak,growth", warmup: 6 * time.Second,
			program: func(p scripted.Process) { growing(p); p.Wait(time.Second) }, want: Passed},
		"beyond the warm-up": {failOn: "growth", warmup: 2 * time.Second, program: growing, want: Failed},
		"an accepted gap": {failOn: "leak", accept: []string{"Late-Attach"},
			program: withGap(events.GapLateAttach, clean), want: Passed},
		"another gap": {failOn: "leak", accept: []string{"late_attach"},
			program: withGap(events.GapUnhookedAPI, clean), want: CannotTell, says: "--accept-gap unhooked_api"},
		"an accepted loss": {failOn: "growth", accept: []string{"lost_events"},
			program: withGap(events.GapLostEvents, growing), want: Failed},
		"only the driver saw it": {failOn: "leak", program: besideUntracedChild, want: CannotTell, says: "--accept-gap untraced"},
		"a running child holds none": {failOn: "peak:1M", program: func(p scripted.Process) { clean(p.Start("child")) },
			want: CannotTell, says: "still running"},
		"a leaker among many": {failOn: "leak", program: withChildren(leaky), want: Failed},
		"many tidy children":  {failOn: "leak,growth", program: withChildren(clean), want: Passed},
		"an unused rule": {failOn: "leak", rules: "file:main.c\n\nfunction:gone", program: leaky, want: Passed,
			says: "rules:3: function:gone"},
		"held to the shutdown": {failOn: "held:1K", program: freedIn("exit", growing), want: Failed,
			says: "50.0 KiB in 50 cl_mem from main (main.c:1)"},
		"held within the limit":     {failOn: "held:50K,leak", program: freedIn("exit", growing), want: Passed},
		"freed by the program":      {failOn: "held:0,growth", program: freedIn("clean_up", growing), want: Passed},
		"freed without a stack":     {failOn: "held:1K", program: freedIn("", growing), want: CannotTell, says: "without a stack"},
		"held in a closed pool":     {failOn: "held:1", program: inCache(leaky), want: CannotTell, says: "cannot be seen into"},
		"shut down after a warm-up": {failOn: "growth", warmup: time.Second, program: freedIn("exit", growing), want: Failed},
		"a closed pool rests": {failOn: "growth",
			program: func(p scripted.Process) { inCache(growing)(p); p.Wait(time.Minute) }, want: CannotTell},
		"the test is named": {failOn: "peak:1", program: inTest(clean), want: Failed,
			says: "in test_gpu.py::TestBig::test_hungry"},
		"within a backlog": {failOn: "peak:2K", program: runningAhead, want: CannotTell,
			says: "between 1.0 KiB and 4.0 KiB"},
		"above a backlog":     {failOn: "peak:4K", program: runningAhead, want: Passed},
		"at the base's limit": {failOn: "peak:+10%,peak:+100", base: taking(1000), program: taking(1100), want: Passed},
		"above the base's limit": {failOn: "peak:+10%", base: taking(1000), program: taking(1101), want: Failed,
			says: "(+101 B) from main (main.c:1)"},
		"a base with a gap": {failOn: "peak:+10%", base: withGap(events.GapLateAttach, clean), program: taking(9000),
			want: CannotTell},
		"all was warm-up": {failOn: "leak", warmup: time.Hour, program: leaky, want: CannotTell,
			says: "within the warm-up"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "rules")
			if err := os.WriteFile(path, []byte(test.rules), 0o644); err != nil {
				t.Fatal(err)
			}
			t.Setenv("SUDO_UID", "")
			gate, err := New(Options{FailOn: strings.Split(test.failOn, ","), Warmup: test.warmup, Suppressions: []string{path},
				AcceptGap: test.accept, Types: types, HasBase: test.base != nil})
			if err != nil {
				t.Fatal(err)
			}
			var base *snapshot.Snapshot
			if test.base != nil {
				_, base = run(test.base)
			}
			source, view := run(test.program)
			var out strings.Builder
			verdict := gate.Judge(source, view, base)
			if marked := name == "suppressed" || name == "an unused rule"; test.rules != "" &&
				view.Processes[0].Sites[0].Suppressed != marked {
				t.Errorf("the site's mark is not %v", marked)
			}
			verdict.WriteText(&out)
			if status := verdict.Status; status != test.want || !strings.Contains(out.String(), test.says) {
				t.Errorf("status %d, want %d and %q:\n%s", status, test.want, test.says, &out)
			}
		})
	}
}

func TestBadOptionsSayWhatToDo(t *testing.T) {
	leak := []string{"leak"}
	for want, options := range map[string]Options{
		"use leak, leak:TYPE":    {FailOn: []string{"leaks"}},
		"peak:SIZE":              {FailOn: []string{"peak"}},
		"like peak:+10%":         {FailOn: []string{"peak:10%"}},
		"add --base":             {FailOn: []string{"peak:+10%"}},
		"use one of late_attach": {FailOn: leak, AcceptGap: []string{"all"}},
		"is not a size":          {FailOn: []string{"peak:lots"}},
		"use one of cl_mem":      {FailOn: []string{"leak:cl_evnt"}, Types: types},
		"a time of 0 or more":    {FailOn: leak, Warmup: -1},
		"only bear on":           {Warmup: time.Second},
		"no such file":           {FailOn: leak, Suppressions: []string{"/nonexistent"}},
		"larger than the limit":  {FailOn: leak, Suppressions: []string{"/dev/zero"}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
