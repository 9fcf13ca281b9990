package playback

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

func create(second int, process events.ProcessID, handle, size uint64) events.Event {
	return events.Event{
		Time: time.Duration(second) * time.Second, Op: events.OpCreate, Process: process, Type: 1, Call: 1,
		Handle: handle, Size: size, Kind: events.KindDevice, Device: 1, Stack: events.StackID(process),
	}
}

func release(second int, process events.ProcessID, handle uint64) events.Event {
	return events.Event{Time: time.Duration(second) * time.Second, Op: events.OpRelease, Process: process, Type: 1, Handle: handle}
}

// story has a parent (PID 10), its child (11) and a stranger (20). Totals, by second:
// 1: 100, 2: 130, 3: 137, 4: 1137 and at once 137, 5: 37, 6: 42, 7: 542, 8: 512.
func story() []events.Event {
	return []events.Event{
		{Detail: &events.Start{Time: time.Unix(1_800_000_000, 0).UTC(), Stacks: true}},
		{Detail: &events.Call{ID: 1, Name: "clCreateBuffer", API: "opencl"}},
		{Detail: &events.Type{ID: 1, Name: "cl_mem", API: "opencl"}},
		{Detail: &events.Device{ID: 1, Key: "name:cpu"}},
		{Process: 1, Detail: &events.Process{PID: 10, PPID: 1}},
		{Process: 2, Detail: &events.Process{PID: 11, PPID: 10}},
		{Process: 3, Detail: &events.Process{PID: 20, PPID: 1, Name: "stranger"}},
		create(1, 1, 1, 100), create(2, 2, 1, 30), create(3, 3, 1, 7),
		create(4, 3, 2, 1000), release(4, 3, 2),
		release(5, 1, 1), create(6, 1, 2, 5),
		{Time: 6 * time.Second, Op: events.OpFail, Process: 1, Device: 1, Size: 9999, Detail: &events.Failure{OutOfMemory: true}},
		create(7, 1, 3, 500),
		{Time: 8 * time.Second, Op: events.OpExit, Process: 2},
		{Time: 9 * time.Second, Process: 3, Detail: &events.Stack{ID: 3, Frames: []events.Frame{{Function: "named_late"}}}},
		{Time: 10 * time.Second},
	}
}

// withCheckpoints puts a checkpoint before each of the events at some indexes.
func withCheckpoints(stream []events.Event, at ...int) (marked []events.Event) {
	books := monitor.New()
	for i := range stream {
		if slices.Contains(at, i) {
			marked = append(marked, events.Event{Time: stream[i-1].Time, Detail: books.Checkpoint()})
		}
		books.Apply(stream[i : i+1])
		marked = append(marked, stream[i])
	}
	return marked
}

// dump is the story as a rolling recording has it, from second 5 on.
func dump() []events.Event { return withCheckpoints(story(), 13)[13:] }

func write(t *testing.T, stream []events.Event) string {
	t.Helper()
	var data bytes.Buffer
	path := filepath.Join(t.TempDir(), "run.gmt")
	w, err := recording.NewWriter(&data, recording.WriterOptions{})
	if err = errors.Join(err, w.Write(stream), w.Close(), os.WriteFile(path, data.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func foldPath(t *testing.T, path string, selection Selection) (*Folded, error) {
	t.Helper()
	file, err := OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return Fold(file, selection, func([]events.Event) {}, nil)
}

func second(n int) *time.Duration { return new(time.Duration(n) * time.Second) }

func TestSelections(t *testing.T) {
	whole, late := write(t, withCheckpoints(story(), 9, 14)), write(t, dump())
	type byPID = map[int]uint64
	for name, c := range map[string]struct {
		path      string
		selection Selection
		held      byPID
		now       int
		total     uint64
		peak      uint64
	}{
		"all":                  {whole, Selection{}, byPID{10: 505, 11: 30, 20: 7}, 10, 512, 1137},
		"to":                   {whole, Selection{To: second(3)}, byPID{10: 100, 11: 30, 20: 7}, 3, 137, 137},
		"to beyond the end":    {whole, Selection{To: second(99)}, byPID{10: 505, 11: 30, 20: 7}, 10, 512, 1137},
		"a span":               {whole, Selection{From: *second(3), To: second(6)}, byPID{10: 5, 11: 0, 20: 7}, 6, 12, 1007},
		"a family":             {whole, Selection{PIDs: []int{10}}, byPID{10: 505, 11: 30}, 10, 505, 535},
		"a span of a process":  {whole, Selection{PIDs: []int{20}, From: *second(4)}, byPID{20: 0}, 10, 0, 1000},
		"the peak":             {whole, Selection{AtPeak: true}, byPID{10: 100, 11: 30, 20: 1007}, 4, 1137, 1137},
		"the peak of a family": {whole, Selection{AtPeak: true, PIDs: []int{10}}, byPID{10: 505, 11: 30}, 7, 535, 535},
		"the peak of a span":   {whole, Selection{AtPeak: true, From: *second(5)}, byPID{10: 505, 11: 30, 20: 7}, 7, 542, 1137},
		"a span that falls":    {whole, Selection{AtPeak: true, From: *second(9)}, byPID{10: 505, 20: 7}, 9, 512, 1137},
		"a dump":               {late, Selection{}, byPID{10: 505, 11: 30, 20: 7}, 10, 512, 1137},
		"a span of a dump":     {late, Selection{From: *second(2), To: second(3), PIDs: []int{10}}, byPID{10: 500, 11: 0}, 8, 500, 500},
		"the peak of a dump":   {late, Selection{AtPeak: true}, byPID{10: 505, 11: 30, 20: 7}, 7, 542, 1137},
		"a process of a dump":  {late, Selection{PIDs: []int{20}}, byPID{20: 7}, 10, 7, 1007},
		"a family of a dump":   {late, Selection{PIDs: []int{10}}, byPID{10: 505, 11: 30}, 10, 505, 535},
	} {
		folded, err := foldPath(t, c.path, c.selection)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		s, held := folded.Snapshot, byPID{}
		for _, p := range s.Processes {
			held[p.PID] = p.Memory.Outstanding
		}
		if !reflect.DeepEqual(held, c.held) || s.Now != *second(c.now) || s.Memory.Outstanding != c.total || s.Memory.Peak != c.peak ||
			s.Devices[0].Memory != s.Memory {
			t.Errorf("%s: at %v, held %v; total %+v, device %+v", name, s.Now, held, s.Memory, s.Devices[0].Memory)
		}
		if (len(s.Gaps) > 0) != (name == "a family of a dump") {
			t.Errorf("%s: gaps %v", name, s.Gaps)
		}
	}
}

func TestASelectionKeepsLateNamesAndEveryHolder(t *testing.T) {
	path := write(t, story())
	atPeak, err := foldPath(t, path, Selection{AtPeak: true})
	if err != nil {
		t.Fatal(err)
	}
	if frames := atPeak.Snapshot.Processes[2].Sites[0].Stack.Frames; len(frames) != 1 || frames[0].Function != "named_late" {
		t.Errorf("the stack at the peak is %+v", frames)
	}
	family, err := foldPath(t, path, Selection{PIDs: []int{10}})
	if err != nil {
		t.Fatal(err)
	}
	if holders := family.Snapshot.Processes[0].Failures[0].Holders; len(holders) != 3 {
		t.Errorf("the holders are %+v", holders)
	}
}

func TestANameTakenLateChoosesTheWholeProcess(t *testing.T) {
	renamed := append(story(), events.Event{Time: 10 * time.Second, Process: 3, Detail: &events.Process{PID: 20, Name: "worker"}})
	folded, err := foldPath(t, write(t, renamed), Selection{Names: []string{"worker"}})
	if err != nil {
		t.Fatal(err)
	}
	if s := folded.Snapshot; len(s.Processes) != 1 || s.Memory.Peak != 1007 || s.Certainty != snapshot.Exact {
		t.Errorf("got %+v", s)
	}
}

func TestASelectionOfNothingIsRefused(t *testing.T) {
	path := write(t, story())
	for want, selection := range map[string]Selection{"20 (stranger)": {PIDs: []int{99}}, "which lasts 10s": {From: time.Minute}} {
		if _, err := foldPath(t, path, selection); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, not %q", err, want)
		}
	}
	if _, err := foldPath(t, write(t, nil), Selection{}); !errors.Is(err, errNoEvents) {
		t.Error(err)
	}
}

func open(t *testing.T, stream []events.Event) (p *Player, expect func(error, int, uint64)) {
	t.Helper()
	p, err := Open(write(t, stream), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p, func(err error, at int, held uint64) {
		t.Helper()
		s := p.Snapshot(snapshot.Query{})
		if err != nil || s.Now != p.Position() || s.Now.Round(time.Second) != *second(at) || s.Memory.Outstanding != held {
			t.Fatalf("%d B at %v (position %v), not %d B at %d s; error %v", s.Memory.Outstanding, s.Now, p.Position(), held, at, err)
		}
	}
}

func TestSeekingInAnyOrder(t *testing.T) {
	unreadable := withCheckpoints(story(), 9)
	unreadable[9].Detail = &events.Checkpoint{State: []byte("of a later release")}
	totals := []uint64{0, 100, 130, 137, 137, 37, 42, 542, 512, 512, 512}
	for _, stream := range [][]events.Event{story(), withCheckpoints(story(), 9, 11, 14), unreadable} {
		p, expect := open(t, stream)
		random := rand.New(rand.NewPCG(1, 1))
		for range 60 {
			at := random.IntN(len(totals))
			expect(p.Seek(*second(at)), at, totals[at])
		}
		expect(p.Seek(time.Hour), 10, 512)
		expect(p.Seek(-time.Hour), 0, 0)
	}
}

func TestAStackHasItsNamesBeforeTheyAreRecorded(t *testing.T) {
	for _, stream := range [][]events.Event{story(), withCheckpoints(story(), 9)} {
		p, expect := open(t, stream)
		expect(p.Seek(3*time.Second), 3, 137)
		if sites := p.Snapshot(snapshot.Query{AllSites: true}).Processes[2].Sites; len(sites[0].Stack.Frames) != 1 {
			t.Errorf("the stack has no names yet: %+v", sites)
		}
	}
}

func TestStepsAndJumps(t *testing.T) {
	p, expect := open(t, withCheckpoints(story(), 9, 14))
	expect(p.Step(), 1, 100)
	expect(p.Step(), 2, 130)
	expect(p.StepBack(), 2, 100)
	expect(p.SeekPeak(), 4, 1137)
	expect(p.Step(), 4, 137)
	expect(p.Seek(p.Failures()[0]), 6, 42)

	p, expect = open(t, dump())
	expect(nil, 5, 37)
	expect(p.Seek(0), 5, 37)
	expect(p.Step(), 6, 42)
	expect(p.SeekPeak(), 7, 542)
}
