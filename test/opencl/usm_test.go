package opencl_test

import (
	"encoding/json"
	"runtime"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestUSMOnIntelsCPURuntime(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("Intel's runtime is for x86-64")
	}
	library := testrig.Fetched(t, "intel-opencl/lib/intel-ocl-cpu/libintelocl.so")
	g := expect.Each(t, []string{"OCL_ICD_VENDORS=" + library}, []string{program(t, "usm")}, "all")
	var runtimesOwn map[string]uint64
	if err := json.Unmarshal([]byte(g.Printed("all")), &runtimesOwn); err != nil {
		t.Fatal(err)
	}
	process := g.Process(t, "all")
	expect.Equal(t, "by kind", expect.Held(process), runtimesOwn)
	expect.Equal(t, "peak, allocated, freed", figuresOf(*process.Memory), figures{21 * mib, 30 * mib, 25 * mib})
	expect.Equal(t, "the buffer, which the runtime exports a creator for too", process.Handles["cl_mem"],
		report.HandleCount{Created: 1})
	expect.Equal(t, "at its line", expect.SiteAt(process, expect.GuiltyLine(t, "testdata/usm.c", "the leak")), 2*mib)
	expect.Equal(t, "by device", expect.Outstanding(process.ByDevice), map[string]uint64{"name:Intel OpenCL CPU": 5 * mib})
	expect.Equal(t, "failures", expect.Causes(process), []string{"clDeviceMemAllocINTEL 1125899906842624 too_large"})
}
