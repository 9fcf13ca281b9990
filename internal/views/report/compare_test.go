package report

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// runWith has a site for each pair of a line and the bytes that it holds.
func runWith(pid int, directory string, held map[int]uint64) *Document {
	p := snapshot.Process{ID: events.ProcessID(pid), Process: events.Process{PID: pid}, Traced: true}
	for line, bytes := range held {
		frame := events.Frame{Function: "work", File: directory + "/a.c", Line: line, Module: directory + "/a", Offset: uint64(pid * line)}
		p.Sites = append(p.Sites, snapshot.Site{
			Type: "cl_mem", Call: "clCreateBuffer", Kind: events.KindDevice, Live: 1, Created: 1,
			Usage: usageOf(bytes, bytes, bytes, 1, 0, 0), Stack: events.Stack{Frames: []events.Frame{frame}},
		})
	}
	return Build(&snapshot.Snapshot{Processes: []snapshot.Process{p}}, Scope{})
}

func TestSitesMatchAcrossRuns(t *testing.T) {
	base := runWith(100, "/old", map[int]uint64{10: 100, 20: 200})
	for name, c := range map[string]struct {
		held      map[int]uint64
		changes   []int64
		unchanged int
	}{
		"the same":        {map[int]uint64{10: 100, 20: 200}, nil, 2},
		"one grew":        {map[int]uint64{10: 100, 20: 250}, []int64{50}, 1},
		"lines moved":     {map[int]uint64{13: 100, 23: 250}, []int64{50}, 1},
		"one is new":      {map[int]uint64{10: 100, 15: 7, 20: 200}, []int64{7}, 2},
		"one is gone":     {map[int]uint64{10: 130}, []int64{-200, 30}, 0},
		"no telling what": {map[int]uint64{15: 1000}, []int64{1000, -200, -100}, 0},
	} {
		comparison := Compare(base, runWith(200, "/new", c.held))
		changes := convert(comparison.Sites, func(s SiteChange) int64 { return s.Change.OutstandingBytes })
		if !slices.Equal(changes, c.changes) || comparison.UnchangedSites != c.unchanged {
			t.Errorf("%s: changes %v, and %d unchanged", name, changes, comparison.UnchangedSites)
		}
	}
}

func TestComparisonGoldenFiles(t *testing.T) {
	base := sampleSnapshot()
	base.Processes[0].Memory.Outstanding, base.Processes[0].Sites[0].Usage.Outstanding, base.Processes[0].Sites[0].Live = gib, gib, 4
	base.Processes[1].Sites = base.Processes[1].Sites[:1]
	comparison := Compare(Build(base, Scope{CutShort: true}), Build(sampleSnapshot(), Scope{}))
	var text, document strings.Builder
	if err := errors.Join(comparison.WriteText(&text), comparison.WriteJSON(&document)); err != nil {
		t.Fatal(err)
	}
	golden(t, "comparison.text.golden", text.String())
	golden(t, "comparison.json.golden", document.String())
}
