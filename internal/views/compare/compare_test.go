package compare

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

type statement struct {
	line  int
	text  string
	bytes uint64
	freed bool // at once
}

func runOf(folder string, program ...statement) Run {
	trace := scripted.New()
	p := trace.Start("app")
	for _, s := range program {
		at := p.At(events.Frame{Function: "work", File: folder + "/a.c", Line: s.line, Text: s.text, Module: folder + "/a",
			Offset: uint64(len(folder))})
		if buffer := at.Buffer(s.bytes); s.freed {
			at.Release(buffer)
		}
	}
	books := monitor.New()
	books.Apply(trace.Events)
	return Run{Snapshot: books.Snapshot(snapshot.Query{AllSites: true})}
}

func TestSitesMatchAcrossRuns(t *testing.T) {
	base := runOf("/old", statement{line: 10, bytes: 100}, statement{line: 20, bytes: 200})
	for name, c := range map[string]struct {
		held      [][2]int
		changes   []int64
		unchanged int
	}{
		"the same":        {[][2]int{{10, 100}, {20, 200}}, nil, 2},
		"one grew":        {[][2]int{{10, 100}, {20, 250}}, []int64{50}, 1},
		"lines moved":     {[][2]int{{13, 100}, {23, 250}}, []int64{50}, 1},
		"one is new":      {[][2]int{{10, 100}, {15, 7}, {20, 200}}, []int64{7}, 2},
		"one is gone":     {[][2]int{{10, 130}}, []int64{-200, 30}, 0},
		"no telling what": {[][2]int{{15, 1000}}, []int64{1000, -200, -100}, 0},
	} {
		var program []statement
		for _, held := range c.held {
			program = append(program, statement{line: held[0], bytes: uint64(held[1])})
		}
		result := Of(base, runOf("/newer", program...))
		var sites, lines []int64
		for _, site := range result.Sites {
			sites = append(sites, site.Change().OutstandingBytes)
		}
		for _, line := range result.Lines {
			lines = append(lines, line.Change())
		}
		if !slices.Equal(sites, c.changes) || !slices.Equal(lines, c.changes) || result.UnchangedSites != c.unchanged ||
			result.UnchangedLines != c.unchanged {
			t.Errorf("%s: sites changed by %v and lines by %v; %d and %d did not", name, sites, lines, result.UnchangedSites,
				result.UnchangedLines)
		}
	}
}

// The fix adds a line that frees early, so that each later statement takes the number of another.
func TestAFixThatOnlyFreesSoonerShowsAtItsLine(t *testing.T) {
	base := runOf("/src", statement{10, "a = load()", 96, false}, statement{11, "b = grid()", 200, false},
		statement{12, "c = sum()", 8, false})
	fixed := runOf("/src", statement{11, "a = load()", 96, true}, statement{12, "b = grid()", 200, false},
		statement{13, "c = sum()", 8, false})
	result := Of(base, fixed)
	if got := fmt.Sprint(len(result.Lines), result.UnchangedLines); got != "1 2" {
		t.Fatalf("%+v", result.Lines)
	}
	if line := result.Lines[0]; line.Label != "a.c:11" || line.Base != 96 || line.Current != 0 {
		t.Errorf("%+v", line)
	}
}
