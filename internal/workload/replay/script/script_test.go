package script

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

const (
	block, buffer, tensor events.TypeID = 1, 2, 3
	// The launcher and the shell below it make no call, so the stream has only their PIDs.
	launcher, shell, worker, stranger = 10, 11, 12, 20
)

func opening(more ...events.Event) []events.Event {
	return append([]events.Event{
		{Detail: &events.Start{Time: time.Unix(1e9, 0)}},
		{Detail: &events.Type{ID: block, Name: "hsa_memory", API: "hsa"}},
		{Detail: &events.Type{ID: buffer, Name: "cl_mem", API: "opencl"}},
		{Detail: &events.Type{ID: tensor, Name: "tensor", API: "pytorch", Pool: "pytorch"}},
		{Process: worker, Detail: &events.Process{PID: worker, PPID: shell, Ancestors: []int{shell, launcher}}},
		{Process: stranger, Detail: &events.Process{PID: stranger, PPID: 1}},
	}, more...)
}

func create(process events.ProcessID, objectType events.TypeID, size uint64, traits events.Traits) events.Event {
	return events.Event{Op: events.OpCreate, Process: process, Type: objectType, Handle: size, Size: size,
		Kind: events.KindDevice, Traits: traits}
}

func save(t *testing.T, stream []events.Event) string {
	t.Helper()
	var data bytes.Buffer
	path := filepath.Join(t.TempDir(), "made-up.gmt")
	writer, err := recording.NewWriter(&data, recording.WriterOptions{})
	if err == nil {
		err = errors.Join(writer.Write(stream), writer.Close(), os.WriteFile(path, data.Bytes(), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// steps describes the creations and releases that a replay would be given.
func steps(t *testing.T, path string, pids ...int) (lines []string) {
	t.Helper()
	recorded, err := Open(path, pids, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer recorded.Close()
	if err := recorded.Each(func(e *events.Event) error {
		if verb := map[events.Op]string{events.OpCreate: "create", events.OpRelease: "release"}[e.Op]; verb != "" {
			lines = append(lines, fmt.Sprint(verb, " ", e.Handle))
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return lines
}

func checkpointOf(stream []events.Event) []events.Event {
	books := monitor.New()
	books.Apply(stream)
	return []events.Event{{Detail: books.Checkpoint()}}
}

func TestAPIDChoosesItsDescendants(t *testing.T) {
	stream := opening(create(worker, block, 100, 0), create(stranger, block, 7, 0))
	for _, path := range []string{save(t, stream), save(t, checkpointOf(stream))} {
		expect.Equal(t, "the launcher's", steps(t, path, launcher), []string{"create 100"})
		expect.Equal(t, "the stranger's", steps(t, path, stranger), []string{"create 7"})
		if _, err := Open(path, []int{99}, nil); err == nil || !strings.Contains(err.Error(), "no process with PID 99") {
			t.Errorf("a PID that leads nowhere gives %v", err)
		}
	}
}

func TestACheckpointUnfoldsToWhatCounts(t *testing.T) {
	path := save(t, checkpointOf(opening(
		create(worker, block, 100, 0), create(worker, buffer, 99, events.Layered), // AMD's OpenCL
		create(worker, buffer, 30, 0), // PoCL, in the same process
		create(worker, tensor, 8, 0),
	)))
	expect.Equal(t, "steps", steps(t, path), []string{"create 100", "create 30"})
}

func TestReleasesThatFailAreLeftOut(t *testing.T) {
	on := func(thread uint32, op events.Op, handle uint64, traits events.Traits) events.Event {
		return events.Event{Op: op, Process: worker, Thread: thread, Type: block, Handle: handle, Traits: traits}
	}
	path := save(t, opening(
		on(1, events.OpRelease, 1, 0), on(1, events.OpRelease, 2, events.SameCall),
		on(2, events.OpRelease, 1, 0),
		on(1, events.OpUndoRelease, 2, 0), on(1, events.OpUndoRelease, 1, events.SameCall),
		on(1, events.OpRelease, 3, 0), on(1, events.OpRelease, 4, 0), on(1, events.OpUndoRelease, 3, 0), // of an earlier call
	))
	expect.Equal(t, "steps", steps(t, path), []string{"release 1", "release 3", "release 4"})
}
