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

func withGap(kind events.GapKind, program func(scripted.Process)) func(scripted.Process) {
	return func(p scripted.Process) { program(p); p.Gap(kind) }
}

func TestJudge(t *testing.T) {
	for name, test := range map[string]struct {
		failOn, rules string
		warmup        time.Duration
		program       func(scripted.Process)
		want          int
		says          string
	}{
		"clean":               {failOn: "leak,growth,leak:cl_mem,peak:1K", program: clean, want: Passed, says: "passed"},
		"leak":                {failOn: " LEAK ", program: leaky, want: Failed, says: "held 1.0 KiB in 1 cl_mem at exit, from main (main.c:1)"},
		"one leak no growth":  {failOn: "growth", program: leaky, want: Passed},
		"growth":              {failOn: "growth", program: growing, want: Failed, says: "50.0 KiB in 50 cl_mem"},
		"peak":                {failOn: "peak:1023", program: clean, want: Failed, says: "1024 bytes"},
		"handle is no memory": {failOn: "leak", program: func(p scripted.Process) { p.Handle(scripted.Queue) }, want: Passed},
		"handle":              {failOn: "leak:cl_command_queue", program: func(p scripted.Process) { p.Handle(scripted.Queue) }, want: Failed},
		"type not watched":    {failOn: "leak:cl_event", program: clean, want: CannotTell, says: "--deep"},
		"no call":             {failOn: "leak", program: func(scripted.Process) {}, want: CannotTell, says: "no GPU call"},
		"only the heap": {failOn: "leak", want: CannotTell, program: func(p scripted.Process) {
			p.Allocate(scripted.HeapBlock, 1)
			p.Last().Kind = events.KindHeap
		}},
		"a lost release is no leak": {failOn: "leak,growth,peak:1", program: withGap(events.GapLostEvents, growing), want: CannotTell, says: "lost_events"},
		"late and clean":            {failOn: "leak", program: withGap(events.GapLateAttach, clean), want: CannotTell},
		"late and leaky":            {failOn: "leak", program: withGap(events.GapLateAttach, leaky), want: Failed},
		"a child still runs":        {failOn: "leak", program: func(p scripted.Process) { p.Start("child").Buffer(1) }, want: CannotTell, says: "still running"},
		"a child leaks":             {failOn: "leak", program: func(p scripted.Process) { c := p.Start("a\x1bb"); c.Buffer(1); c.Exit() }, want: Failed, says: `a\x1bb (PID 102)`},
		"cache":                     {failOn: "leak", program: inCache(leaky), want: Passed, says: "suppressed sites: 1"},
		"HIP starts in hipMalloc":   {failOn: "leak", warmup: time.Millisecond, program: startingHIP(clean), want: Passed},
		"which leaks":               {failOn: "leak", program: startingHIP(leaky), want: Failed, says: "failed:\n  app (PID 101) held 1.0 KiB"},
		"growing cache":             {failOn: "growth", program: inCache(growing), want: Failed},
		"suppressed":                {failOn: "leak,growth", rules: "file:main.c", program: growing, want: Passed, says: "suppressed sites: 1"},
		"not suppressed":            {failOn: "leak", rules: "file:other.c", program: leaky, want: Failed},
		"within the warm-up":        {failOn: "leak,growth", warmup: 6 * time.Second, program: func(p scripted.Process) { growing(p); p.Wait(time.Second) }, want: Passed},
		"beyond the warm-up":        {failOn: "growth", warmup: 2 * time.Second, program: growing, want: Failed},
		"all was warm-up":           {failOn: "leak", warmup: time.Hour, program: leaky, want: CannotTell, says: "within the warm-up"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "rules")
			if err := os.WriteFile(path, []byte(test.rules), 0o644); err != nil {
				t.Fatal(err)
			}
			t.Setenv("SUDO_UID", "")
			gate, err := New(Options{FailOn: strings.Split(test.failOn, ","), Warmup: test.warmup, Suppressions: []string{path}, Types: types})
			if err != nil {
				t.Fatal(err)
			}
			p := scripted.New().Start("app").Line(1)
			test.program(p)
			p.Exit()
			m := monitor.New()
			m.Apply(p.Events)
			var out strings.Builder
			verdict := gate.Judge(m, m.Snapshot(snapshot.Query{AllSites: true}), nil)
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
		"use leak, leak:TYPE":   {FailOn: []string{"leaks"}},
		"peak:SIZE":             {FailOn: []string{"peak"}},
		"is not a size":         {FailOn: []string{"peak:lots"}},
		"use one of cl_mem":     {FailOn: []string{"leak:cl_evnt"}, Types: types},
		"a time of 0 or more":   {FailOn: leak, Warmup: -1},
		"only bear on":          {Warmup: time.Second},
		"no such file":          {FailOn: leak, Suppressions: []string{"/nonexistent"}},
		"larger than the limit": {FailOn: leak, Suppressions: []string{"/dev/zero"}},
	} {
		if _, err := New(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
