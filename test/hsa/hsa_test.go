// Package hsa_test traces Debian's real ROCr and HIP over a simulated kernel driver.
package hsa_test

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const mib = 1 << 20

// The simulated GPUs, in the order of their nodes.
var gpus = []string{"pci:0007:c1:00.0", "pci:0007:c2:00.0"}

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

var build sync.Once

// simulated returns the path of a program, and the environment in which it runs.
func simulated(t *testing.T, name string) (program string, env []string) {
	t.Helper()
	dir := testrig.SharedDir(t)
	build.Do(func() {
		driver := testrig.Compile(t, filepath.Join(dir, "libhsakmt.so.1"), "testdata/libhsakmt.c", "-shared", "-fPIC",
			"-Wl,-soname,libhsakmt.so.1,--version-script=testdata/libhsakmt.map")
		testrig.Compile(t, filepath.Join(dir, "rounds"), "testdata/rounds.c", driver)
		testrig.Compile(t, filepath.Join(dir, "cases"), "testdata/cases.cc", "-lhsa-runtime64")
		testrig.Compile(t, filepath.Join(dir, "hip"), "testdata/hip.c", driver, "-l:libamdhip64.so.5")
	})
	// Without ROCr's own cache of fragments, the driver sees each allocation.
	return filepath.Join(dir, name), []string{"LD_LIBRARY_PATH=" + dir, "HSA_DISABLE_FRAGMENT_ALLOCATOR=1"}
}

func trace(t *testing.T, name string, args ...string) (report.Process, string) {
	t.Helper()
	program, env := simulated(t, name)
	document, printed := expect.Success(t, env, append([]string{program}, args...)...)
	return expect.Sole(t, document), printed
}

// driverBook parses what the simulated driver saw on the CPU and on each GPU.
func driverBook(t *testing.T, printed string) (nodes [3]report.Usage) {
	t.Helper()
	if err := json.Unmarshal([]byte(printed), &nodes); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return nodes
}

func byNode(process report.Process) [3]report.Usage {
	return [3]report.Usage{process.ByKind["host"], process.ByDevice[gpus[0]], process.ByDevice[gpus[1]]}
}

func TestTwoRoundsOnEveryAgent(t *testing.T) {
	t.Parallel()
	process, printed := trace(t, "rounds")
	for node, driver := range driverBook(t, printed) {
		usage := byNode(process)[node]
		expect.Equal(t, "allocated", usage.AllocatedBytes, driver.AllocatedBytes)
		// Each round leaves a page, and only the first round is shut down.
		expect.Equal(t, "freed", usage.FreedBytes, driver.FreedBytes+4096)
		expect.Equal(t, "peak", usage.PeakBytes, uint64(3*(5+node)*mib))
	}
	expect.Equal(t, "memory", process.Memory.OutstandingBytes, 2*4096)
}

func TestSystemRegionsOfAGPUAreHostMemory(t *testing.T) {
	t.Parallel()
	process, printed := trace(t, "rounds", "regions")
	for node, driver := range driverBook(t, printed) {
		expect.Equal(t, "allocated", byNode(process)[node].AllocatedBytes, driver.AllocatedBytes)
	}
}

func TestExceptionsPassThroughCallbacks(t *testing.T) {
	t.Parallel()
	process, printed := trace(t, "cases", "exceptions")
	expect.Equal(t, "caught", printed, "agents\npools\nfree\n")
	expect.Equal(t, "allocated", process.ByKind["device"].AllocatedBytes, 7*mib)
	expect.Equal(t, "freed", process.ByKind["device"].FreedBytes, 2*mib)
}

func TestQueuesLocksAndImports(t *testing.T) {
	t.Parallel()
	process, _ := trace(t, "cases", "holds")
	expect.Equal(t, "by kind", expect.Outstanding(process.ByKind),
		map[string]uint64{"device": 10 * mib, "host": 3 * mib, "imported": 6 * mib})
	expect.Equal(t, "queues", process.Handles["hsa_queue_t"], report.HandleCount{Created: 2, Live: 1})
	expect.Equal(t, "imports", process.Handles["hsa_amd_ipc_memory_t"], report.HandleCount{Created: 2, Live: 1})
}

func TestFailedCallsCountNothing(t *testing.T) {
	t.Parallel()
	process, _ := trace(t, "cases", "failures")
	expect.Equal(t, "outstanding", process.Memory.OutstandingBytes, 3072*mib)
	expect.Equal(t, "failures", expect.Failures(process), []string{
		"hsa_amd_memory_pool_allocate HSA_STATUS_ERROR_INVALID_ALLOCATION 8589934592",
		"hsa_amd_memory_pool_allocate HSA_STATUS_ERROR_INVALID_ARGUMENT 0",
		"hsa_amd_memory_pool_allocate HSA_STATUS_ERROR_INVALID_ARGUMENT 1048576",
		"hsa_amd_memory_pool_allocate HSA_STATUS_ERROR_OUT_OF_RESOURCES 2147483648 oom",
	})
}

func TestLateAttachDoesNotGuess(t *testing.T) {
	t.Parallel()
	program, env := simulated(t, "cases")
	cmd := exec.Command(program, "late")
	cmd.Env = append(os.Environ(), env...)
	target := testrig.Start(t, cmd)
	target.Await(t, "holding")
	watcher := testrig.Watch(t, "-p", strconv.Itoa(target.PID))
	if _, err := io.WriteString(target.Stdin, "\n"); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, "status", target.Wait(t).Status, 0)
	process := expect.Sole(t, watcher.Report(t), "late_attach")
	expect.Equal(t, "by kind", expect.Outstanding(process.ByKind), map[string]uint64{"unknown": 8 * mib})
}

func TestSignalsThatOutnumberTheirDestroys(t *testing.T) {
	t.Parallel()
	process, _ := trace(t, "cases", "signals", "60")
	expect.Equal(t, "signals", process.Handles["hsa_signal_t"], report.HandleCount{Created: 120, Live: 60})
	expect.Equal(t, "peak", process.Memory.PeakBytes, mib)
	expect.Finding(t, process, "growth", "hsa_signal_t", expect.GuiltyLine(t, "testdata/cases.cc", "signals"))
}

func TestVirtualMemoryOnADouble(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	double := testrig.Compile(t, filepath.Join(dir, "libhsa-double.so"), "testdata/vmem.c", "-DLIBRARY", "-shared", "-fPIC",
		"-fno-ipa-icf")
	document, _ := expect.Success(t, nil, testrig.Compile(t, filepath.Join(dir, "vmem"), "testdata/vmem.c", double))
	process := expect.Sole(t, document)
	// One allocation is still retained, and one still mapped.
	expect.Equal(t, "by kind", expect.Outstanding(process.ByKind), map[string]uint64{"device": 2 * mib, "imported": 19 * mib})
	expect.Equal(t, "peak", process.Memory.PeakBytes, 4*mib)
	expect.Equal(t, "imports", process.ByKind["imported"].AllocatedBytes, 24*mib)
	expect.Equal(t, "queues", process.Handles["hsa_queue_t"], report.HandleCount{Created: 2, Live: 2})
}
