package opencl_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestReleasedIsNotYetFreed(t *testing.T) {
	command := []string{program(t, "lifetimes")}
	g := expect.Each(t, onPoCL, command, "mapped", "unmapped", "queued", "paced")
	for name, alsoHeld := range map[string]uint64{"mapped": 0, "unmapped": 0, "queued": 0, "paced": 4} {
		process := g.Process(t, name)
		expect.Equal(t, name+": the runtime's peak, and what it has left",
			fmt.Sprintln(*process.PeakBoundBytes-alsoHeld, process.Memory.OutstandingBytes), g.Printed(name))
	}
	expect.Equal(t, "the runtime's backlog", g.Printed("queued"), fmt.Sprintln(8*mib, 0))
	expect.Equal(t, "the program's own peak", g.Process(t, "queued").Memory.PeakBytes, mib)
	expect.Finding(t, g.Process(t, "mapped"), "held_by", expect.GuiltyLine(t, "testdata/lifetimes.c", "mapping"))
}

func TestARuntimeMayFreeWhatIsStillMapped(t *testing.T) {
	g := expect.Each(t, nil, []string{"oclgrind", program(t, "lifetimes")}, "mapped")
	memory := g.Process(t, "mapped").Memory
	expect.Equal(t, "the runtime's peak, and what it has left", fmt.Sprintln(memory.PeakBytes, memory.OutstandingBytes),
		g.Printed("mapped"))
}

func TestOnlyALackOfDeviceMemoryIsOutOfMemory(t *testing.T) {
	command := []string{program(t, "lifetimes")}
	g := expect.Each(t, append(onPoCL, smallDevice), command, "refused")
	const limit = 256 * mib
	expect.Equal(t, "the runtime's limit", g.Printed("refused"), fmt.Sprintln(limit, 0))
	process := g.Process(t, "refused")
	expect.Equal(t, "failures", expect.Causes(process), []string{
		"clCreateBuffer 1", "clCreateBuffer 18446744073709551613 too_large", "clCreateBuffer 209715200 oom",
		"clCreateBuffer 268435457 too_large", "clSVMAlloc 2 unsure",
	})
	if !slices.ContainsFunc(process.Failures, func(f report.Failure) bool { return f.LimitBytes != nil && *f.LimitBytes == limit }) {
		t.Errorf("no failure names the limit: %+v", process.Failures)
	}
}
