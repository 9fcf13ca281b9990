package ledger

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func startingWith(state []byte, tail ...events.Event) []events.Event {
	return append([]events.Event{{Detail: &events.Checkpoint{State: state}}}, tail...)
}

// checkResumes compares a whole run with a checkpoint at a cut plus the tail.
func checkResumes(t *testing.T, whole *Books, stream []events.Event, cut int) {
	t.Helper()
	state := foldWithin(t, whole.limits, stream[:cut]).Checkpoint().State
	resumed := foldWithin(t, whole.limits, startingWith(state, stream[cut:]...))
	gotViews, gotHistories := askEverything(resumed)
	wantViews, wantHistories := askEverything(whole)
	what := fmt.Sprintf("after a checkpoint at event %d", cut)
	equal(t, "snapshots "+what, gotViews, wantViews)
	equal(t, "histories "+what, gotHistories, wantHistories)
	equal(t, "room "+what, resumed.used, whole.used)
	equal(t, "same state "+what, bytes.Equal(resumed.Checkpoint().State, whole.Checkpoint().State), true)
}

func TestAnyCheckpointPlusItsTailEqualsTheWholeRun(t *testing.T) {
	for _, stream := range [][]events.Event{runProgram(1, 300).trace.Events, scripted.Wild(scripted.WildBytes(200, 250))} {
		whole := foldWithin(t, defaultLimits, stream)
		for cut := range stream {
			checkResumes(t, whole, stream, cut)
		}
	}
}

func TestLaterCheckpointIsIgnored(t *testing.T) {
	p := scripted.New().Start("app")
	p.Buffer(8)
	p.Info(0, newBooks(defaultLimits).Checkpoint())
	equal(t, "outstanding", fold(t, p.Events).Memory.Outstanding, 8)
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	whole := foldWithin(t, defaultLimits, runProgram(2, 50).trace.Events)
	state := protowire.AppendString(protowire.AppendTag(whole.Checkpoint().State, 900, protowire.BytesType), "from a later release")
	equal(t, "snapshot", fold(t, startingWith(state)), whole.Snapshot(everything))
}

func TestBadCheckpointIsRefusedAndLeavesAGap(t *testing.T) {
	good := foldWithin(t, defaultLimits, runProgram(2, 50).trace.Events).Checkpoint().State
	for want, state := range map[string][]byte{"invalid version": nil, "upgrade gpumemtop": {0x08, checkpointVersion + 1},
		"truncated": good[:len(good)/2]} {
		p := scripted.New().Start("app")
		p.Buffer(8)
		b := newBooks(defaultLimits)
		if err := b.Apply(startingWith(state, p.Events...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		view := b.Snapshot(everything)
		equal(t, "processes", len(view.Processes), 1)
		equal(t, "certainty", view.Processes[0].Certainty, snapshot.Doubtful)
		equal(t, "its own checkpoint", newBooks(defaultLimits).restore(b.Checkpoint().State), nil)
	}
}

func TestDamageToAnyByteDoesNoHarm(t *testing.T) {
	good := foldWithin(t, tinyLimits, scripted.Wild(scripted.WildBytes(3, 60))).Checkpoint().State
	outcomes := map[bool]int{}
	for i := range good {
		damaged := slices.Clone(good)
		damaged[i] += byte(1 + i%3)
		outcomes[useIfRestored(damaged)]++
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("restored or not: %v", outcomes)
	}
}

// The fixture is never written again. In it, process 1 has retained a buffer of
// 1024 bytes, is releasing another of 64, and process 2 has exited holding 4096.
func TestVersion1StaysReadable(t *testing.T) {
	state, err := os.ReadFile("testdata/checkpoint-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	undo := events.Event{Op: events.OpUndoRelease, Process: 1, Thread: 1, Type: 1, Handle: 32}
	view := fold(t, startingWith(state, undo))
	app, job := view.Processes[0], view.Processes[1]
	equal(t, "whole", figuresOf(view.Memory), figures{5184, 5184, 4096})
	equal(t, "app", figuresOf(app.ByDevice["pci:0000:01:00.0"]), figures{1088, 1088, 0})
	equal(t, "retain", app.Sites[0].HeldBy[0].Stack.Frames[0],
		events.Frame{Function: "main", File: "/src/main.c", Line: 20, Module: "/src/app"})
	equal(t, "driver", app.DriverBytes, new(uint64(9000)))
	equal(t, "job", fmt.Sprint(job.Name, job.Exited, job.Memory.Outstanding, job.Failures[0].Error, gapKinds(job)),
		"jobtrue 4096CL_OUT_OF_RESOURCES[late_attach]")
}
