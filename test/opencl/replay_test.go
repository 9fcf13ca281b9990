package opencl_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
	"github.com/gpumemtop/gpumemtop/internal/workload/replay/script"
)

func withPoCL(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = slices.Concat(os.Environ(), onPoCL, env)
	return cmd
}

// record returns the path of a command's recording, and the command's output.
func record(t *testing.T, command ...string) (path, output string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "run.gmt")
	return path, testrig.Must(t, withPoCL(testrig.Command(t, append([]string{"record", "-o", path, "--"}, command...)...)))
}

func reportOf(t *testing.T, recording string) *report.Document {
	t.Helper()
	return testrig.Parse(t, testrig.Must(t, testrig.Command(t, "report", recording, "--format", "json")))
}

// tracedReplay observes a replay without any help from verify.
func tracedReplay(t *testing.T, args ...string) *report.Document {
	t.Helper()
	document, _ := expect.Success(t, onPoCL, append([]string{testrig.Binary(t), "replay"}, args...)...)
	return document
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

func readEvents(t *testing.T, path string, visit func(events.Event)) {
	t.Helper()
	recorded, err := script.Open(path, nil, nil)
	if err == nil {
		defer recorded.Close()
		err = recorded.Each(func(e *events.Event) error { visit(*e); return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
}

// memoryCalls describes what a recording does to memory objects, with its processes,
// threads and objects numbered in order of appearance.
func memoryCalls(t *testing.T, path string) (calls []string) {
	t.Helper()
	numbers, types := map[[3]uint64]int{}, map[events.TypeID]string{}
	serial := 0
	number := func(key [3]uint64, renew bool) int {
		if renew || numbers[key] == 0 {
			serial++
			numbers[key] = serial
		}
		return numbers[key]
	}
	readEvents(t, path, func(e events.Event) {
		if objectType, isType := e.Detail.(*events.Type); isType {
			types[objectType.ID] = objectType.Name
		}
		if process := uint64(e.Process); e.Op != events.OpInfo && (types[e.Type] == "cl_mem" || types[e.Type] == "svm_pointer") {
			parent := 0
			if e.ParentType == e.Type {
				parent = number([3]uint64{process, 1, e.Parent}, false)
			}
			calls = append(calls, fmt.Sprintln(e.Op, types[e.Type], e.Kind, e.Size, e.Offset, e.Detail, parent,
				number([3]uint64{process}, false),
				number([3]uint64{process, 2, uint64(e.Thread)}, false), number([3]uint64{process, 1, e.Handle},
					e.Op == events.OpCreate)))
		}
	})
	return calls
}

func TestReplayMakesTheSameCalls(t *testing.T) {
	original, _ := record(t, "sh", "-c",
		`"$0" workload random --rounds 30 & "$0" workload threads --rounds 1 & "$0" workload images --rounds 1; wait`, testrig.Binary(t))
	replayed, _ := record(t, testrig.Binary(t), "replay", original)
	want, got := memoryCalls(t, original), memoryCalls(t, replayed)
	if len(want) < 1800 || len(got) != len(want) {
		t.Fatalf("%d calls were recorded, and %d replayed", len(want), len(got))
	}
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("call %d: got %s want %s", i, got[i], want[i])
		}
	}
	expectWords(t, testrig.Must(t, withPoCL(testrig.Command(t, "verify", original))), "PASS", "all together")
}

const (
	mib                                 = 1 << 20
	block, mapping     events.TypeID    = 1, 2
	first, second      events.ProcessID = 1, 2
	firstPID, otherPID                  = 4001, 4002
)

// madeUp starts the stream of two processes of some API other than OpenCL.
func madeUp(more ...events.Event) []events.Event {
	return append([]events.Event{
		{Detail: &events.Start{Time: time.Unix(1e9, 0)}},
		{Detail: &events.Type{ID: block, Name: "CUdeviceptr", API: "cuda"}},
		{Detail: &events.Type{ID: mapping, Name: "mapping", API: "cuda"}},
		{Process: first, Detail: &events.Process{PID: firstPID, Name: "first"}},
		{Process: second, Detail: &events.Process{PID: otherPID, Name: "second"}},
	}, more...)
}

func allocate(process events.ProcessID, handle, size, owner uint64) events.Event {
	return events.Event{Op: events.OpCreate, Process: process, Type: block, Handle: handle, Size: size, Owner: owner,
		Kind: events.KindDevice}
}

func do(op events.Op, process events.ProcessID, objectType events.TypeID, handle uint64) events.Event {
	return events.Event{Op: op, Process: process, Type: objectType, Handle: handle}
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

func TestReplayLeavesOutWhatLiesInsideAPool(t *testing.T) {
	const tensor = 3
	inside := allocate(first, 1, 3*mib, 0)
	inside.Type = tensor
	path := save(t, madeUp(
		events.Event{Detail: &events.Type{ID: tensor, Name: "tensor", API: "pytorch", Pool: "pytorch"}},
		allocate(first, 1, 4*mib, 0), inside, do(events.OpRelease, first, tensor, 1), allocate(first, 2, mib, 0),
	))
	expectWords(t, testrig.Must(t, withPoCL(testrig.Command(t, "verify", path))), "PASS", "5242880", "inside a framework's pool")
}

func TestReplayOfAnotherAPI(t *testing.T) {
	path := save(t, madeUp(
		allocate(first, 1, 8*mib, 0),
		events.Event{Op: events.OpCreate, Process: first, Type: mapping, Handle: 1, ParentType: block, Parent: 1},
		do(events.OpRelease, first, block, 1), // the mapping keeps it
		allocate(first, 2, 4*mib, 77), do(events.OpRetain, first, block, 2),
		allocate(second, 1, 2*mib, 0),
		do(events.OpRelease, second, block, 1),
		do(events.OpRelease, first, block, 99),
		do(events.OpUndoRelease, second, block, 1),
		allocate(first, 3, mib, 77), // the joint peak, 15 MiB
		events.Event{Op: events.OpDropOwned, Process: first, Owner: 77},
		events.Event{Op: events.OpCreate, Process: first, Type: block, Handle: 4, Size: 64 * mib, Kind: events.KindHost},
		do(events.OpRelease, first, mapping, 1),
		events.Event{Op: events.OpExit, Process: second},
		allocate(first, 5, 14*mib, 0),
	))
	document, output := expect.Success(t, onPoCL, testrig.Binary(t), "replay", path)
	expectWords(t, output, "It fits", "15.0 MiB", "objects in host memory: 1", "not made again: 1")
	expect.Equal(t, "joint peak", document.Memory.PeakBytes, 15*mib)
	var each []figures
	for _, process := range document.Processes {
		if process.Memory != nil && process.Memory.Allocations > 0 {
			each = append(each, figuresOf(*process.Memory))
		}
	}
	expect.Equal(t, "each process", each, []figures{{14 * mib, 27 * mib, 13 * mib}, {2 * mib, 2 * mib, 0}})

	chosen := testrig.Must(t, withPoCL(testrig.Command(t, "verify", path, "-p", strconv.Itoa(otherPID))))
	if expectWords(t, chosen, "PASS", "4002 second"); strings.Contains(chosen, "4001") {
		t.Errorf("-p let another process through:\n%s", chosen)
	}
}

// The recording is of test/gpu/programs/pytorch_job.py on an H100.
func TestReplayOfPyTorch(t *testing.T) {
	const path = "testdata/pytorch-h100.gmt"
	recorded := reportOf(t, path).Memory.PeakBytes
	expect.Equal(t, "recorded peak", recorded, 860096512)
	expect.Equal(t, "replayed peak", tracedReplay(t, path).Memory.PeakBytes, recorded)
}

// smallDevice has 1 GiB, of which one buffer can take a quarter.
const smallDevice = "POCL_MEMORY_LIMIT=1"

func TestReplayWritesToAllOfALargeAllocation(t *testing.T) {
	const size = 300 * mib
	path := save(t, madeUp(allocate(first, 1, size, 0), do(events.OpRelease, first, block, 1)))
	cmd := withPoCL(testrig.Command(t, "verify", path), smallDevice)
	expectWords(t, testrig.Must(t, cmd), "PASS", "largest buffer: 1")

	kept := save(t, madeUp(allocate(first, 1, size, 0)))
	times := testrig.Finish(t, withPoCL(testrig.Command(t, "replay", kept, "--time-report"), smallDevice)).Stderr
	if !regexp.MustCompile(`make calls .* \+3\d\d\.\d MiB`).MatchString(times) {
		t.Errorf("the calls did not make 300 MiB resident:\n%s", times)
	}
}

func TestAForcedReplayIsNotSaidToFit(t *testing.T) {
	cmd := testrig.Command(t, "replay", "--force", save(t, madeUp(allocate(first, 1, 2*mib, 0), allocate(first, 2, 2*mib, 0))))
	cmd.Env = append(os.Environ(), "OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so", "OCLGRIND_GLOBAL_MEM_SIZE=3145728")
	expectWords(t, testrig.Must(t, cmd), "It ran, but only", "4.0 MiB, of the device's 3.0 MiB")
}

func TestReplayFromACheckpoint(t *testing.T) {
	books := monitor.New()
	books.Apply(madeUp(allocate(first, 1, 50*mib, 0), do(events.OpRelease, first, block, 1), allocate(first, 2, 3*mib, 0),
		do(events.OpRetain, first, block, 2)))
	path := save(t, []events.Event{
		{Detail: books.Checkpoint()},
		do(events.OpRelease, first, block, 2), allocate(first, 3, 2*mib, 0), do(events.OpRelease, first, block, 2),
		allocate(first, 4, mib, 0),
	})
	output := testrig.Must(t, withPoCL(testrig.Command(t, "verify", path)))
	expectWords(t, strings.Join(strings.Fields(output), " "), "PASS", "starts midway",
		"5242880 5242880 6291456 6291456 3145728 3145728")
}

func TestReplayKeepsTheRecordedTiming(t *testing.T) {
	late := allocate(first, 2, 1, 0)
	late.Time = 4 * time.Second
	began := time.Now()
	testrig.Must(t, withPoCL(testrig.Command(t, "replay", "--speed", "8", save(t, madeUp(allocate(first, 1, 1, 0), late)))))
	if took := time.Since(began); took < late.Time/8 {
		t.Errorf("it took only %v", took)
	}
}

func TestRefusals(t *testing.T) {
	tooLarge := save(t, madeUp(allocate(first, 1, 3<<30, 0)))
	for _, test := range []struct {
		args   []string
		status int
		words  string
	}{
		{[]string{"replay", tooLarge}, 1, "would not fit: the recording's peak is 3.0 GiB"},
		{[]string{"replay", tooLarge, "--force"}, 1, "could not give 3.0 GiB more"},
		{[]string{"replay", tooLarge, "-p", "7"}, 1, "no process with PID 7"},
		{[]string{"replay", tooLarge, "-p", "third"}, 1, `no process called "third"`},
		{[]string{"replay", tooLarge, "-p", "second"}, 1, "no call to replay"},
		{[]string{"replay", tooLarge, "--speed", "-1"}, 2, "--speed"},
		{[]string{"replay", save(t, madeUp())}, 1, "no call to replay"},
		{[]string{"replay", "testdata/stub.c"}, 1, "testdata/stub.c"},
		{[]string{"replay", "-"}, 1, "save it to a file"},
		{[]string{"verify", "missing.gmt"}, 1, "missing.gmt"},
		{[]string{"verify", "--scenario", "lake"}, 2, "--list"},
		{[]string{"workload", "lake"}, 2, "--list"},
		{[]string{"workload", "replay"}, 2, "--list"},
		{[]string{"workload", "--device", "abacus"}, 1, "--platform 0 --device 0"},
	} {
		result := testrig.Finish(t, withPoCL(testrig.Command(t, test.args...), smallDevice))
		if result.Status != test.status || !strings.Contains(result.Stderr, test.words) || strings.Count(result.Stderr, "\n") != 1 {
			t.Errorf("%v: want status %d and one line with %q, got %+v", test.args, test.status, test.words, result)
		}
	}
}
