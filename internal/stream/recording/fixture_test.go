package recording

import (
	"os"
	"reflect"
	"testing"
)

const fixturePath = "../../../events/gmt/testdata/v1.gmt"

// A dump from `serve` starts with a checkpoint, so old ones must stay readable.
func TestTheCheckpointOfTheVersion1FixtureStillRestores(t *testing.T) {
	file, err := OpenWith(fixturePath, os.OpenFile)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	marks, err := file.Marks()
	if err != nil || len(marks) != 1 {
		t.Fatalf("%d checkpoints, error %v", len(marks), err)
	}
	whole, err := file.Rewind()
	if err != nil {
		t.Fatal(err)
	}
	tail, err := file.From(marks[0])
	if err != nil {
		t.Fatal(err)
	}
	got, want := figures(t, readAll(t, tail)), figures(t, readAll(t, whole))
	if got.Memory.Allocations != 9001 || got.Memory != want.Memory ||
		!reflect.DeepEqual(got.Processes[0].Handles, want.Processes[0].Handles) {
		t.Errorf("from the checkpoint %+v, from the start %+v", got.Memory, want.Memory)
	}
}
