package opencl_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

var everywhere = []string{
	"two_buffers", "released_once", "released_twice", "failed_release", "view_holds_parent", "view_goes_first", "destructor",
	"context_from_type",
}

func expectCountingRules(t *testing.T, g group, device string) {
	t.Helper()
	g.expectMemory(t, "two_buffers", figures{192, 192, 192})
	once := g.expectMemory(t, "released_once", figures{1024, 1024, 0})
	g.expectMemory(t, "released_twice", figures{1024, 1024, 1024})
	g.expectMemory(t, "failed_release", figures{})
	held := g.expectMemory(t, "view_holds_parent", figures{4096, 4096, 0})
	expectHandles(t, held, "cl_context", 1, 1)
	expect.Finding(t, held, "held_by", "kept by 1 live cl_mem")
	g.expectMemory(t, "view_goes_first", figures{4096, 4096, 0})
	g.expectMemory(t, "destructor", figures{120, 120, 120})
	expect.Equal(t, "device", expect.Outstanding(once.ByDevice), map[string]uint64{device: 1024})
	expect.Equal(t, "device by type", expect.Outstanding(g.Process(t, "context_from_type").ByDevice), map[string]uint64{device: 300})
}

func TestPoCL(t *testing.T) {
	g := traceEach(t, onPoCL, []string{program(t, "real")}, append(everywhere, "svm_aliases", "kernels")...)
	expectCountingRules(t, g, "name:PoCL CPU")

	aliases := g.expectMemory(t, "svm_aliases", figures{8192 + 612, 8192 + 612, 8192})
	expect.Equal(t, "managed", aliases.ByKind["managed"].AllocatedBytes, 8192)

	kernels := g.Process(t, "kernels")
	expectHandles(t, kernels, "cl_kernel", 3, 1)
	expectHandles(t, kernels, "cl_program", 1, 1)
	expectHandles(t, kernels, "cl_context", 1, 1)
	expect.Finding(t, kernels, "held_by", "1 cl_context", "1 live cl_kernel")
}

// Oclgrind replaces the loader, and calls its own exports.
func TestOclgrind(t *testing.T) {
	expectCountingRules(t, traceEach(t, nil, []string{"oclgrind", program(t, "real")}, everywhere...), "name:Oclgrind Simulator")
}

func TestThreadsThatReuseEachOthersHandles(t *testing.T) {
	const threads, rounds, bytesPerRound = 8, 10000, 100 * (1 + 2 + 3 + 4 + 5 + 6 + 7 + 8)
	// The buffer holds the whole run, so that the result does not depend on the machine's speed.
	document, result := testrig.Traced(t, onPoCL, "--buffer", "32M", "--", program(t, "real"), "threads")
	expect.Equal(t, "status", result.Status, 0)
	memory := expect.Sole(t, document).Memory
	expect.Equal(t, "allocated, freed, allocations, frees",
		[4]uint64{memory.AllocatedBytes, memory.FreedBytes, memory.Allocations, memory.Frees},
		[4]uint64{rounds * bytesPerRound, rounds * bytesPerRound, threads * rounds, threads * rounds})
	// One buffer is being passed on, and each thread has at most one more.
	if memory.PeakBytes < 1600 || memory.PeakBytes > (threads+1)*800 {
		t.Errorf("the peak is %d", memory.PeakBytes)
	}
}

func TestPyOpenCLInAVirtualEnvironment(t *testing.T) {
	venv := t.TempDir()
	testrig.Must(t, exec.Command("/usr/bin/python3", "-m", "venv", "--system-site-packages", "--without-pip", venv))
	document, output := expect.Success(t, append(onPoCL, "XDG_CACHE_HOME="+venv), filepath.Join(venv, "bin/python"),
		"testdata/arrays.py")
	got := figuresOf(*expect.Sole(t, document).Memory)
	expect.Equal(t, "peak, allocated, freed", fmt.Sprintln(got[0], got[1], got[2]), output)
}

func TestClpeakAndItsReplay(t *testing.T) {
	counter := testrig.Compile(t, filepath.Join(t.TempDir(), "counter.so"), "-shared", "-fPIC", "testdata/counter.c", "-lOpenCL")
	recording, output := record(t, "env", "LD_PRELOAD="+counter, "clpeak", "--kernel-latency")
	_, counts, _ := strings.Cut(output, "counted: ")
	var want figures
	var allocations uint64
	if _, err := fmt.Sscan(counts, &want[0], &want[1], &want[2], &allocations); err != nil {
		t.Fatalf("%v in:\n%s", err, output)
	}
	memory := expect.Sole(t, reportOf(t, recording)).Memory
	expect.Equal(t, "peak, allocated, freed", figuresOf(*memory), want)
	expect.Equal(t, "allocations", memory.Allocations, allocations)
	expect.Equal(t, "replayed", figuresOf(tracedReplay(t, recording).Memory), want)
}
