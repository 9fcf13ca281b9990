package hsa_test

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func TestHIPPutsBytesInTheRightPlaces(t *testing.T) {
	t.Parallel()
	idle, _ := trace(t, "hip", "idle")
	program, env := simulated(t, "hip")
	document, printed := expect.Success(t, env, program)
	busy := expect.Sole(t, document)
	for node, driver := range driverBook(t, printed) {
		expect.Equal(t, "the driver's book", driver.AllocatedBytes, []uint64{8 * mib, 16 * mib, 48 * mib}[node])
		expect.Equal(t, "allocated beyond HIP's own", byNode(busy)[node].AllocatedBytes-byNode(idle)[node].AllocatedBytes,
			driver.AllocatedBytes)
		expect.Equal(t, "outstanding", byNode(busy)[node].OutstandingBytes, byNode(idle)[node].OutstandingBytes)
	}
	expect.Equal(t, "devices", expect.Devices(document, "Simulated"), []string{
		gpus[0] + " Simulated GPU 4294967296", gpus[1] + " Simulated GPU 4294967296",
	})
}

func TestHiddenGPUDoesNotRenumberTheOther(t *testing.T) {
	t.Parallel()
	program, env := simulated(t, "rounds")
	document, _ := expect.Success(t, append(env, "ROCR_VISIBLE_DEVICES=1"), program)
	expect.Equal(t, "by device", expect.Outstanding(expect.Sole(t, document).ByDevice), map[string]uint64{gpus[1]: 4096})
}

func TestGateTellsHIPsOwnMemoryFromALeak(t *testing.T) {
	t.Parallel()
	program, env := simulated(t, "hip")
	document, result := testrig.Traced(t, env, "--fail-on", "leak", "--", program)
	expect.Equal(t, "status of a clean program: "+result.Stderr, result.Status, 0)
	for _, finding := range expect.Sole(t, document).Findings {
		expect.Equal(t, "the kind of "+finding.Summary, finding.Kind, "peak")
	}

	document, result = testrig.Traced(t, env, "--fail-on", "leak", "--", program, "leak")
	expect.Equal(t, "status of a leaking one", result.Status, 10)
	expect.Finding(t, expect.Sole(t, document), "held_at_exit", expect.GuiltyLine(t, "testdata/hip.c", "the leak"))
}

func TestPoCLAndHIPAddUp(t *testing.T) {
	testrig.ProbesOnly(t) // the program needs dlmopen
	t.Parallel()
	process, _ := trace(t, "hip", "opencl")
	expect.Equal(t, "OpenCL", process.ByAPI["opencl"].OutstandingBytes, 5*mib)
	expect.Equal(t, "peak", process.Memory.PeakBytes, process.ByAPI["hsa"].PeakBytes+5*mib)
}

func TestEachOfHIPsRefusalsIsSeenOnce(t *testing.T) {
	t.Parallel()
	process, _ := trace(t, "hip", "greedy")
	expect.Equal(t, "failures", expect.Causes(process), []string{
		"hipMalloc 322122547200 too_large", "hsa_amd_memory_pool_allocate 2147483648 oom",
	})
}
