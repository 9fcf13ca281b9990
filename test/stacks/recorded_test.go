package stacks_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	_ "github.com/gpumemtop/gpumemtop/internal/apis/registry" // which says whose frames are whose
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
)

// record runs a command to its end, and returns the file of its recording.
func record(t *testing.T, command ...string) string {
	t.Helper()
	path := testrig.PublicDir(t) + "/trace.gmt"
	testrig.Must(t, testrig.Command(t, append([]string{"record", "-o", path, "--"}, command...)...))
	return path
}

// stacksBySize reads a recording, and gives the stack of the last allocation of each size.
func stacksBySize(t *testing.T, path string) map[uint64]events.Stack {
	t.Helper()
	stacks, err := readStacks(path)
	if err != nil {
		t.Fatal(err)
	}
	return stacks
}

func readStacks(path string) (map[uint64]events.Stack, error) {
	file, err := playback.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	named, used := map[events.StackID]events.Stack{}, map[uint64]events.StackID{}
	_, err = playback.Scan(file, nil, func(batch []events.Event) error {
		for _, event := range batch {
			if stack, isStack := event.Detail.(*events.Stack); isStack {
				named[stack.ID] = *stack
			} else if event.Op == events.OpCreate {
				used[event.Size] = event.Stack
			}
		}
		return nil
	})
	stacks := map[uint64]events.Stack{}
	for size, id := range used {
		stacks[size] = named[id]
	}
	return stacks, err
}

func placeOf(f events.Frame) string {
	return fmt.Sprintf("%s %s:%d", f.Function, filepath.Base(f.File), f.Line)
}
