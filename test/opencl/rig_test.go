// Package opencl_test runs the real probes on real OpenCL runtimes, and on a stub
// behind the real loader.
package opencl_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

// onPoCL keeps a machine's own GPU out of the tests.
var onPoCL = []string{"OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd"}

func program(t *testing.T, name string) string {
	t.Helper()
	return testrig.Compile(t, filepath.Join(t.TempDir(), name), "testdata/"+name+".c", "-lOpenCL")
}

// stub returns the environment that makes the loader use the stub, under some name.
func stub(t *testing.T, name string) []string {
	t.Helper()
	return []string{"OCL_ICD_VENDORS=" + testrig.Compile(t, filepath.Join(t.TempDir(), name), "-shared", "-fPIC", "testdata/stub.c")}
}

type group struct{ expect.Group }

func traceEach(t *testing.T, env []string, command []string, arguments ...string) group {
	t.Helper()
	return group{expect.Each(t, env, command, arguments...)}
}

// figures are the peak, and the bytes allocated and freed.
type figures [3]uint64

func figuresOf(usage report.Usage) figures {
	return figures{usage.PeakBytes, usage.AllocatedBytes, usage.FreedBytes}
}

func (g group) expectMemory(t *testing.T, last string, want figures, gaps ...string) report.Process {
	t.Helper()
	process := g.Process(t, last, gaps...)
	expect.Equal(t, last+": peak, allocated, freed", figuresOf(*process.Memory), want)
	return process
}

func expectHandles(t *testing.T, process report.Process, handleType string, created, live uint64) {
	t.Helper()
	expect.Equal(t, fmt.Sprint(process.Command, " ", handleType), process.Handles[handleType],
		report.HandleCount{Created: created, Live: live})
}

// failures describes each failure as "CALL ERROR SIZE", with ? for an error that has no name.
func failures(process report.Process) []string {
	process.Failures = slices.Clone(process.Failures)
	for i := range process.Failures {
		if process.Failures[i].Error == nil {
			process.Failures[i].Error = new("?")
		}
	}
	return expect.Failures(process)
}
