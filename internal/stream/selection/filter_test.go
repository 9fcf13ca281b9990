package selection

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// start adds a process that holds as many bytes as its PID.
func start(trace *scripted.Trace, identity events.Process) scripted.Process {
	p := trace.Start("")
	identity.Started = scripted.Began.Add(trace.Now)
	trace.Last().Detail = &identity
	p.Line(1).Buffer(uint64(identity.PID))
	return p
}

// from returns the stream as a viewer gets it who joins before the event at an index.
func from(stream []events.Event, at int) []events.Event {
	if at == 0 {
		return stream
	}
	books := monitor.New()
	books.Apply(stream[:at])
	return append([]events.Event{{Time: stream[at-1].Time, Detail: books.Checkpoint()}}, stream[at:]...)
}

func filtered(t *testing.T, f *Filter, stream []events.Event) (passed []events.Event, end *snapshot.Snapshot) {
	t.Helper()
	for batch := range slices.Chunk(stream, 7) {
		batch, err := f.Apply(batch)
		if err != nil {
			t.Fatal(err)
		}
		passed = append(passed, batch...)
	}
	books := monitor.New()
	if books.Apply(passed); books.Err() != nil {
		t.Fatal(books.Err())
	}
	return passed, books.Snapshot(snapshot.Query{AllSites: true})
}

func listed(s *snapshot.Snapshot) (pids []int) {
	for i := range s.Processes {
		if s.Processes[i].Listed() {
			pids = append(pids, s.Processes[i].PID)
		}
	}
	return pids
}

func TestFamiliesAreTheSameFromAnyMoment(t *testing.T) {
	// 10 is a launcher and 11 a shell: neither is in the stream.
	trace := scripted.New()
	start(trace, events.Process{PID: 10, Ancestors: []int{1}}).Exit()
	trace.Wait(time.Hour)
	launched := scripted.Began.Add(trace.Now)
	start(trace, events.Process{PID: 12, PPID: 11, Ancestors: []int{11, 10, 1}, Command: []string{"python3", "train.py"}})
	start(trace, events.Process{PID: 20, PPID: 1, Ancestors: []int{1}})
	start(trace, events.Process{PID: 14, PPID: 13, Ancestors: []int{13, 12, 11, 10, 1}}).Exit()
	start(trace, events.Process{PID: 15, PPID: 12}) // as format 1 has it
	start(trace, events.Process{PID: 21, PPID: 20, Ancestors: []int{20, 1}})
	for name, c := range map[string]struct {
		choice Choice
		want   []int
	}{
		"every owner of a PID": {Choice{PIDs: []int{10}}, []int{10, 12, 14, 15}},
		"a launcher":           {Choice{PIDs: []int{10}, Started: map[int]time.Time{10: launched}}, []int{12, 14, 15}},
		"a shell":              {Choice{PIDs: []int{13}}, []int{14}},
		"two":                  {Choice{PIDs: []int{14, 20}}, []int{20, 14, 21}},
		"a script":             {Choice{Names: []string{"train.py"}}, []int{12, 14, 15}},

		"nobody": {Choice{PIDs: []int{99}}, nil},
	} {
		for at := range len(trace.Events) + 1 {
			if _, end := filtered(t, Of(c.choice), from(trace.Events, at)); !slices.Equal(listed(end), c.want) {
				t.Errorf("%s, from event %d: got %v, want %v", name, at, listed(end), c.want)
				break
			}
		}
	}
}

// twoUsers has processes of the users 0 and 1, in which every private text has its user's mark.
func twoUsers(random *rand.Rand) *scripted.Trace {
	trace := scripted.New()
	var living []scripted.Process
	marks := map[events.ProcessID]string{}
	for pid := 1; len(trace.Events) < 150; {
		if len(living) < 3 {
			uid := uint32(pid % 2)
			mark := fmt.Sprint("/private", uid)
			p := start(trace, events.Process{
				PID:       pid,
				UID:       &uid,
				Name:      "sim",
				Command:   []string{mark},
				Ancestors: []int{1000 + int(uid)},
				Container: &events.Container{Name: mark},
			})
			living, marks[p.ID], pid = append(living, p), mark, pid+1
		}
		at := random.IntN(len(living))
		p, mark := living[at], marks[living[at].ID]
		here := p.At(events.Frame{Function: mark, File: mark, Module: mark, Text: mark})
		switch random.IntN(8) {
		case 0:
			here.RunOut(scripted.Mem, 1<<40, "CL_OUT_OF_RESOURCES")
		case 1:
			trace.Info(events.ProcessID(random.IntN(2))*p.ID, &events.Gap{Kind: events.GapLateAttach, Count: 1, Detail: mark, Remedy: mark})
		case 2:
			trace.Info(0, &events.Libraries{Paths: []string{mark, "/usr/lib/libOpenCL.so"}})
		case 3:
			trace.Sample(events.DriverUse{Process: p.ID, Device: scripted.GPU0, Bytes: 5})
		case 4:
			p.Exit()
			trace.Info(p.ID, &events.Survivors{Children: []events.Survivor{{PID: 9, Name: mark}}})
			living = slices.Delete(living, at, at+1)
		default:
			here.Retain(here.Buffer(1 + random.Uint64N(1000)))
		}
	}
	return trace
}

func everyByte(stream []events.Event) string {
	var all strings.Builder
	for _, e := range stream {
		if checkpoint, ok := e.Detail.(*events.Checkpoint); ok {
			all.Write(checkpoint.State)
		}
		text, _ := json.Marshal(e)
		all.Write(text)
	}
	return all.String()
}

func ownFigures(s *snapshot.Snapshot) map[int]string {
	figures := map[int]string{}
	for i := range s.Processes {
		if p := &s.Processes[i]; *p.UID == 0 {
			figures[p.PID] = fmt.Sprint(p.Memory, p.Command, len(p.Failures), p.Survivors)
			for j := range p.Sites {
				figures[p.PID] += fmt.Sprint(p.Sites[j].Usage, p.Sites[j].Stack)
			}
		}
	}
	return figures
}

func TestOwnFiguresAreWholeAndOthersLeaveNoTrace(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		stream, books := twoUsers(random).Events, monitor.New()
		books.Apply(stream)
		want := ownFigures(books.Snapshot(snapshot.Query{AllSites: true}))
		for _, at := range []int{0, random.IntN(len(stream)), len(stream)} {
			for name, filter := range map[string]*Filter{"a user": OfUser(0), "a family": Of(Choice{PIDs: []int{1000}})} {
				passed, end := filtered(t, filter, from(stream, at))
				if strings.Contains(everyByte(passed), "private1") {
					t.Fatalf("seed %d, %s from event %d: the other user's text is there", seed, name, at)
				}
				if got := ownFigures(end); !maps.Equal(got, want) {
					t.Fatalf("seed %d, %s from event %d: got %v, want %v", seed, name, at, got, want)
				}
				if slices.ContainsFunc(end.Processes, func(p snapshot.Process) bool { return *p.UID == 1 && (p.Traced || len(p.Sites) > 0) }) {
					t.Fatalf("seed %d, %s from event %d: the other user's calls are there", seed, name, at)
				}
			}
		}
	}
}

func TestOthersKeepTheDriversFigure(t *testing.T) {
	trace := scripted.New()
	own := start(trace, events.Process{PID: 1, UID: new(uint32(1))})
	other := start(trace, events.Process{PID: 2, Name: "hog", UID: new(uint32(2))})
	start(trace, events.Process{PID: 3})
	start(trace, events.Process{PID: 4}).Exit()
	joined := len(trace.Events)
	trace.Sample(events.DriverUse{Process: other.ID, Device: scripted.GPU0, Bytes: 777})
	own.RunOut(scripted.Mem, 1<<30, "CL_OUT_OF_RESOURCES")
	for _, at := range []int{0, joined} {
		for filter, want := range map[*Filter][]int{OfUser(1): {1, 2, 3}, Of(Choice{PIDs: []int{1}}): {1}} {
			_, end := filtered(t, filter, from(trace.Events, at))
			hog := end.Processes[0].Failures[0].Holders[0]
			if !slices.Equal(listed(end), want) || hog.Name != "hog" || hog.DriverBytes == nil || *hog.DriverBytes != 777 {
				t.Errorf("from event %d: %v are listed, and the other is %+v", at, listed(end), hog)
			}
		}
	}
}

func TestFormat1HasStacksWithNoOwner(t *testing.T) {
	trace := scripted.New()
	trace.Info(0, &events.Start{})
	own, other := start(trace, events.Process{PID: 1}), start(trace, events.Process{PID: 2})
	other.At(events.Frame{Function: "private"}).Buffer(1)
	shared := other.At(events.Frame{Function: "shared"})
	shared.Buffer(1)
	own.Stack = shared.Stack
	own.Buffer(1)
	for i := range trace.Events {
		if _, isStack := trace.Events[i].Detail.(*events.Stack); isStack {
			trace.Events[i].Process = 0
		}
	}
	passed, _ := filtered(t, Of(Choice{PIDs: []int{1}}), trace.Events)
	if text := everyByte(passed); strings.Contains(text, "private") || !strings.Contains(text, "shared") {
		t.Errorf("got %s", text)
	}
}
