package text_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	_ "github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/text"
)

const mib = scripted.MiB

var update = flag.Bool("update", false, "rewrite the golden files")

func write(t testing.TB, stream []events.Event, options text.Options) string {
	t.Helper()
	m := monitor.New()
	m.Apply(stream)
	var out strings.Builder
	if err := text.Write(&out, m.Snapshot(snapshot.Query{AllSites: true, Timelines: true}), snapshot.Scope{}, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// training keeps a tensor from each step, until its pool runs out.
func training() []events.Event {
	p := scripted.New().Start("python")
	p.Info(p.ID, &events.Deep{})
	var inUse uint64
	line := func(number int, source, purpose string) scripted.Process {
		at := p.At(events.Frame{Module: "/env/site-packages/torch/lib/libc10_cuda.so"},
			events.Frame{Function: "train", File: "/u/train.py", Line: number, Python: true, Text: source})
		p.Last().Detail.(*events.Stack).Purpose = purpose
		return at
	}
	take := func(at scripted.Process, size uint64) {
		at.Block(at.Segment(size), 0, size)
		inUse += size
		at.Level(inUse, inUse)
	}
	take(line(31, "model = build().cuda()", "parameters"), 600*mib)
	take(line(54, "opt.step()", "optimizer state"), 1200*mib)
	history := line(58, "history.append(hidden.detach().clone())", "")
	for range 90 {
		take(history, 64*mib)
		p.Wait(time.Second / 4)
	}
	p.Sample(events.DriverUse{Process: p.ID, Device: p.Device, Bytes: inUse + 500*mib})
	line(52, "loss = model(batch).loss", "activations").PoolRunsOut(192 * mib)
	p.Exit()
	return p.Events
}

func TestGoldenReports(t *testing.T) {
	for name, got := range map[string]string{
		"screen":  write(t, training(), text.Options{}),
		"verbose": write(t, training(), text.Options{Verbose: true}),
		"empty":   write(t, scripted.New().Events, text.Options{}),
	} {
		path := "testdata/" + name + ".golden"
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(path); err != nil || got != string(want) {
			t.Errorf("%s differs (%v); if that is meant, run with -update:\n%s", path, err, got)
		}
	}
}

// troubled has every sort of fault, at lines with long and hostile names.
func troubled(processes int) []events.Event {
	trace := scripted.New()
	hostile := strings.Repeat("long \x1b[2J\n\u202e", 30)
	for range processes {
		p := trace.Start(hostile)
		p.Gap(events.GapUnhookedAPI)
		p.Gap(events.GapUnknownSize)
		p.Gap(events.GapGraphMemory)
		var lines []scripted.Process
		for i := range 40 {
			lines = append(lines, p.At(events.Frame{Function: hostile, File: fmt.Sprint(hostile, i), Line: 1, Text: hostile,
				Module: "/src/app"}))
		}
		for range 10 {
			for _, at := range lines {
				at.Retain(at.Buffer(mib))
				at.Handle(scripted.Queue)
			}
			p.Wait(time.Second)
		}
		lines[0].RunOut(scripted.Mem, mib, hostile)
		p.Exit()
	}
	return trace.Events
}

func TestTheAnswerFitsOneScreen(t *testing.T) {
	for processes, most := range map[int]int{1: 25, 2: 30, 50: 33} {
		if report := write(t, troubled(processes), text.Options{}); strings.Count(report, "\n") > most {
			t.Errorf("%d processes take more than %d lines:\n%s", processes, most, report)
		}
	}
}

func TestVerboseHasEveryLine(t *testing.T) {
	p := scripted.New().Start("app")
	for line := range 100 {
		p.Line(line + 1).Buffer(mib)
	}
	if report := write(t, p.Events, text.Options{Verbose: true}); strings.Count(report, "at   main (main.c:") != 100 {
		t.Error(report)
	}
}

func TestOnlyOurOwnColoursReachTheTerminal(t *testing.T) {
	colour := regexp.MustCompile("\x1b\\[[0-9;]+m")
	for _, verbose := range []bool{false, true} {
		plain, coloured := write(t, troubled(1), text.Options{Verbose: verbose}),
			write(t, troubled(1), text.Options{Verbose: verbose, Colour: true})
		if strings.ContainsAny(plain, "\x1b\u202e") || coloured == plain || colour.ReplaceAllString(coloured, "") != plain {
			t.Errorf("verbose %v:\n%q", verbose, coloured)
		}
	}
}

// FuzzWrite gives the findings and the report streams that obey no rule.
func FuzzWrite(f *testing.F) {
	random := rand.NewChaCha8([32]byte{})
	for range 100 {
		seed := make([]byte, 6000)
		_, _ = random.Read(seed)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, verbose := range []bool{false, true} {
			if report := write(t, scripted.Wild(data), text.Options{Verbose: verbose}); strings.Contains(report, "%!") ||
				strings.Contains(report, "NaN") {
				t.Error(report)
			}
		}
	})
}
