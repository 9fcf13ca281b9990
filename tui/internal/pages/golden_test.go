package pages

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

var views = []struct {
	name    string
	prepare func(*rig)
	keys    string
}{
	{name: "overview"},
	{name: "process-tree", keys: "t"},
	{name: "by-user", keys: "g"},
	{name: "by-device", keys: "g g g g Home"},
	{name: "by-job", keys: "g g"},
	{name: "signal", keys: "F9 Right"},
	{name: "without-root", prepare: keepDriversOnly},
	{name: "filter", keys: "/ p y"},
	{name: "marked", prepare: markEarlier, keys: "Space"},
	{name: "process", keys: "Enter"},
	{name: "process-end", keys: "Enter End"},
	{name: "driver-only", keys: "Down Down Enter"},
	{name: "sites", keys: "Enter Enter"},
	{name: "stack", keys: "Enter Enter Tab"},
	{name: "call-tree", keys: "Enter Enter t"},
	{name: "objects", keys: "Enter Enter Enter"},
	{name: "history", keys: "Enter Enter Enter Enter"},
	{name: "help", keys: "?"},
	{name: "recording", prepare: (*rig).replay},
	{name: "empty", prepare: func(r *rig) { r.source.state = &snapshot.Snapshot{Libraries: r.source.state.Libraries} }},
	{name: "no-library", prepare: func(r *rig) { r.source.state = &snapshot.Snapshot{} }},
	{name: "eight-gpus", prepare: eightGPUs},
	{name: "lost-events", prepare: loseEvents},
	{name: "odd-names", prepare: nameOddly},
	{name: "odd-symbols", prepare: nameOddly, keys: "Enter Enter"},
}

func markEarlier(r *rig) {
	r.source.state.Now -= 3 * time.Minute
	r.refresh()
	r.press("m")
	r.source.state.Now = sceneNow
}

func keepDriversOnly(r *rig) {
	s := r.source.state
	r.app.setting.Origin, r.app.setting.Advice = "drivers", "This is what the drivers show anyone. For lines and peaks: sudo gpumemtop"
	s.Start.Source, s.Libraries, s.Memory, s.Timeline = "drivers", nil, snapshot.Usage{}, nil
	for i := range s.Devices {
		s.Devices[i].Memory, s.Devices[i].FullIn = snapshot.Usage{}, nil
	}
	s.Processes = slices.DeleteFunc(s.Processes, func(p snapshot.Process) bool { return p.DriverBytes == nil })
	for i, p := range s.Processes {
		s.Processes[i] = snapshot.Process{
			ID: p.ID, Process: p.Process, DriverBytes: p.DriverBytes, DriverByDevice: p.DriverByDevice, DriverTimeline: p.DriverTimeline,
			Utilisation: p.Utilisation, IdleFor: p.IdleFor, LastActiveAt: p.LastActiveAt,
			Certainty: snapshot.LowerBound, Gaps: []events.Gap{{Kind: events.GapUntraced}},
		}
	}
}

func eightGPUs(r *rig) {
	for i := range uint64(6) {
		device := r.source.state.Devices[1]
		device.Key, device.DriverBytes, device.Unowned = fmt.Sprintf("pci:0000:a%d:00.0", i), new((i+1)*13*gib), nil
		r.source.state.Devices = append(r.source.state.Devices, device)
	}
}

func loseEvents(r *rig) {
	r.app.setting.Advice = "A server is running: with --connect you see processes from their birth."
	p := &r.source.state.Processes[0]
	r.source.state.LostEvents, p.Certainty, p.Findings = 1234, snapshot.Doubtful, nil
	p.Gaps = []events.Gap{{Kind: events.GapLostEvents, Count: 1234}}
}

func nameOddly(r *rig) {
	processes := r.source.state.Processes
	processes[0].Command, processes[0].User = []string{"[red]x[-]", "\x1b[2J\n"}, "学习者"
	processes[1].Command, processes[1].User = []string{"訓練ジョブ", "データを読み込んでいます", "🚀"}, "e\u0301ve"
	processes[3].Command = []string{"a\u202eb\xff\x07"}
	site := &processes[0].Sites[2]
	site.Origin = python("[::b]関数\x1b]0;x\x07", "/tmp/\r名.py", 3)
	site.Stack.Frames[6], processes[0].Findings[0].Summary = site.Origin, "Grows at "+site.Origin.Function
}

// eachView reaches every view at a size.
func eachView(t *testing.T, width, height int, theme canvas.Theme, check func(name string, r *rig)) {
	t.Helper()
	for _, view := range views {
		r := newRig(t, width, height, theme)
		if view.prepare != nil {
			view.prepare(r)
			r.refresh()
		}
		r.press(view.keys)
		check(view.name, r)
	}
}

func compareWithFile(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf("%s differs (if that is meant, run the test with -update):\n%s", path, got)
	}
}

func TestViewsAtThreeSizes(t *testing.T) {
	pictures := map[string]string{}
	for _, size := range [][2]int{{80, 24}, {120, 32}, {200, 50}} {
		eachView(t, size[0], size[1], fullColor, func(name string, r *rig) {
			pictures[name] += fmt.Sprintf("==== %dx%d\n%s", size[0], size[1], r.text())
		})
	}
	for name, picture := range pictures {
		compareWithFile(t, name, picture)
	}
}

func TestViewsInASCII(t *testing.T) {
	var pictures strings.Builder
	eachView(t, 80, 24, canvas.Theme{Colors: 256, ASCII: true}, func(name string, r *rig) {
		if strings.ContainsFunc(r.text(), func(c rune) bool { return c > '~' }) {
			t.Errorf("%s is not ASCII:\n%s", name, r.text())
		}
		if name == "overview" || name == "call-tree" || name == "recording" || name == "odd-names" {
			pictures.WriteString("==== " + name + "\n" + r.text())
		}
	})
	compareWithFile(t, "ascii", pictures.String())
}

func TestViewsWithoutColor(t *testing.T) {
	eachView(t, 80, 24, canvas.Theme{}, func(name string, r *rig) {
		cells, _, _ := r.screen.GetContents()
		for _, cell := range cells {
			if fg, bg, _ := cell.Style.Decompose(); fg != tcell.ColorDefault || bg != tcell.ColorDefault {
				t.Fatalf("%s has a colour", name)
			}
		}
		if name == "overview" {
			r.selects("8812")
			compareWithFile(t, "no-color", r.text())
		}
	})
}

func TestViewsSurviveAnySize(t *testing.T) {
	eachView(t, 80, 24, fullColor, func(name string, r *rig) {
		before := r.text()
		for _, size := range [][2]int{{0, 0}, {1, 1}, {39, 9}, {40, 10}, {41, 60}, {55, 13}, {500, 10}, {80, 24}} {
			r.screen.SetSize(size[0], size[1])
			r.refresh()
			if tooSmall := strings.Contains(r.text(), "too small"); size[0] > 1 && tooSmall != (size[0] < minWidth) {
				t.Errorf("%s at %v:\n%s", name, size, r.text())
			}
		}
		// Lists may have scrolled meanwhile; the pages without one come back as they were.
		if after := r.text(); (name == "process" || name == "empty" || name == "overview") && after != before {
			t.Errorf("%s after resizing:\n%s\nbefore:\n%s", name, after, before)
		}
	})
}

func TestPrinted(t *testing.T) {
	state := scene()
	state.LostEvents = 3
	compareWithFile(t, "printed", Printed(state, Setting{}, canvas.Theme{})+Printed(&snapshot.Snapshot{}, Setting{}, canvas.Theme{}))
}
