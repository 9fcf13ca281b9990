// Package cuda_test traces programs that run on a double of libcuda.
package cuda_test

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const (
	mib    = 1 << 20
	cases  = "testdata/cases.c"
	worker = "testdata/worker.py"
	// A leak of this many rounds of 25 ms lasts long enough to be called growth.
	leakRounds = "60"
)

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

var buildDoubles sync.Once

// onDouble returns the environment in which programs find the doubles.
func onDouble(t *testing.T) []string {
	t.Helper()
	dir := testrig.SharedDir(t)
	buildDoubles.Do(func() {
		libcuda := library(t, dir, "libcuda.so.1", "testdata/double/libcuda.c")
		library(t, dir, "libnccl.so.2", "testdata/double/libnccl.c", libcuda)
	})
	return []string{"LD_LIBRARY_PATH=" + dir}
}

func library(t *testing.T, dir, name string, args ...string) string {
	t.Helper()
	return testrig.Compile(t, filepath.Join(dir, name), append(args, "-shared", "-fPIC", "-fno-ipa-icf", "-Wl,-soname,"+name)...)
}

func program(t *testing.T, args ...string) string {
	t.Helper()
	onDouble(t)
	libcuda := filepath.Join(testrig.SharedDir(t), "libcuda.so.1")
	return testrig.Compile(t, filepath.Join(t.TempDir(), "program"), append(args, "-Itestdata/double", libcuda)...)
}

func traceCase(t *testing.T, args ...string) *report.Document {
	t.Helper()
	document, _ := expect.Success(t, onDouble(t), append([]string{program(t, cases)}, args...)...)
	return document
}

func traceWorker(t *testing.T, args ...string) *report.Document {
	t.Helper()
	document, _ := expect.Success(t, onDouble(t), append([]string{"/usr/bin/python3", worker}, args...)...)
	return document
}

func TestEveryFamilyMatchesTheProgramsBook(t *testing.T) {
	t.Parallel()
	for _, streams := range []string{"-UCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"} {
		document, printed := expect.Success(t, onDouble(t), program(t, "testdata/families.c", streams))
		process := expect.Sole(t, document)
		var book map[string]report.Usage
		if err := json.Unmarshal([]byte(printed), &book); err != nil {
			t.Fatal(err)
		}
		process.ByKind["memory"] = *process.Memory
		for account, usage := range process.ByKind {
			usage.PeakAt = nil
			process.ByKind[account] = usage
		}
		expect.Equal(t, streams, process.ByKind, book)
		expect.Equal(t, "failures", expect.Failures(process), []string{
			"cuMemAlloc_v2 CUDA_ERROR_INVALID_VALUE 0", "cuMemAlloc_v2 CUDA_ERROR_OUT_OF_MEMORY 4398046511104 oom",
		})
		for name, want := range map[string]report.HandleCount{
			"CUcontext": {Created: 4, Live: 1}, "CUstream": {Created: 4, Live: 1}, "CUevent": {Created: 3, Live: 1},
			"CUmodule": {Created: 1}, "CUlibrary": {Created: 1}, "CUmemoryPool": {Created: 2},
		} {
			expect.Equal(t, name, process.Handles[name], want)
		}
	}
}

func TestOrdinalsChangeButDevicesDoNot(t *testing.T) {
	t.Parallel()
	document := traceWorker(t, "two_devices")
	byDevice := expect.Outstanding(expect.Sole(t, document).ByDevice)
	expect.Equal(t, "by device", byDevice, map[string]uint64{"pci:0000:e2:00.0": 1000, "pci:0000:e0:00.0": 20})
	expect.Equal(t, "devices", expect.Devices(document, "Double"), []string{
		"pci:0000:e0:00.0 Double 0 17179869184", "pci:0000:e2:00.0 Double 2 17179869184",
	})
}

func TestAllocationUnderCaptureIsNotLive(t *testing.T) {
	t.Parallel()
	process := expect.Sole(t, traceCase(t, "capture"), "graph_memory")
	expect.Equal(t, "peak", process.Memory.PeakBytes, 3*mib)
	expect.Equal(t, "certainty", process.Certainty, report.LowerBound)
}

func TestGraphLaunchThatLacksMemory(t *testing.T) {
	t.Parallel()
	process := expect.Sole(t, traceWorker(t, "failed_launch"))
	expect.Equal(t, "failures", expect.Failures(process), []string{"cuGraphLaunch CUDA_ERROR_OUT_OF_MEMORY 0 oom"})
}

func TestLateAttach(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(program(t, cases), "late")
	cmd.Env = append(os.Environ(), onDouble(t)...)
	target := testrig.Start(t, cmd)
	target.Await(t, "holding")
	watcher := testrig.Watch(t, "-p", strconv.Itoa(target.PID))
	if _, err := io.WriteString(target.Stdin, "\n"); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "status", target.Wait(t).Status, 0)
	memory := expect.Sole(t, watcher.Report(t), "late_attach").Memory
	expect.Equal(t, "peak, freed and outstanding", []uint64{memory.PeakBytes, memory.FreedBytes, memory.OutstandingBytes},
		[]uint64{8 * mib, 8 * mib, 2 * mib})
}

func TestContextOnADeviceWithoutMemory(t *testing.T) {
	t.Parallel()
	process := expect.Sole(t, traceWorker(t, "stray_context"))
	expect.Finding(t, process, "idle_context", "e0:00.0", expect.GuiltyLine(t, worker, "a context"))
}

func TestGraphsThatAreNeverDestroyed(t *testing.T) {
	t.Parallel()
	process := expect.Sole(t, traceCase(t, "graphs", leakRounds))
	expect.Equal(t, "peak", process.Memory.PeakBytes, mib)
	expect.Equal(t, "live graphs", process.Handles["CUgraph"].Live, 0)
	expect.Finding(t, process, "growth", "CUgraphExec", expect.GuiltyLine(t, cases, "graphs"))
}

func TestCommunicatorsThatPileUp(t *testing.T) {
	t.Parallel()
	process := expect.Sole(t, traceWorker(t, "communicators", leakRounds))
	expect.Finding(t, process, "growth", "ncclCommInitRank", expect.GuiltyLine(t, worker, "communicators"))
}

func TestPeerThatOpensMoreThanItCloses(t *testing.T) {
	t.Parallel()
	processes := traceCase(t, "ipc").Processes
	if len(processes) != 2 {
		t.Fatalf("want an owner and a peer, got %+v", processes)
	}
	first := slices.IndexFunc(processes, func(p report.Process) bool { return p.Launched })
	owner, peer := processes[first], processes[1-first]
	expect.Equal(t, "gaps", len(owner.Gaps)+len(peer.Gaps), 0)
	expect.Equal(t, "the owner's frees", owner.Memory.FreedBytes, 3*64*mib)
	expect.Equal(t, "the peer's memory", peer.Memory.PeakBytes, 0)
	expect.Equal(t, "the peer's imports", peer.Handles["CUipcMemHandle"], report.HandleCount{Created: 3, Live: 2})
	expect.Finding(t, peer, "held_at_exit", "CUipcMemHandle", expect.GuiltyLine(t, cases, "opens"))
}

func TestAnAllocatorNewerThanOurTablesIsAGapOnceItIsUsed(t *testing.T) {
	t.Parallel()
	g := expect.Each(t, onDouble(t), []string{"/usr/bin/python3", worker, "newer_allocator"}, "finds", "calls")
	g.Process(t, "finds")
	expect.Equal(t, "outstanding", g.Process(t, "calls", "unhooked_api").Memory.OutstandingBytes, 1000)
}
