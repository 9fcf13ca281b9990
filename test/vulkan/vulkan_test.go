// Package vulkan_test traces the real Vulkan loader over lavapipe, Mesa's driver for CPUs.
package vulkan_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const mib = 1 << 20

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

// onLavapipe keeps a machine's own GPU out of the tests.
func onLavapipe(t *testing.T) []string {
	t.Helper()
	manifests, _ := filepath.Glob("/usr/share/vulkan/icd.d/lvp_icd*.json")
	if len(manifests) == 0 {
		t.Fatal("lavapipe is not installed: see scripts/packages/gpuapis.txt")
	}
	return []string{"VK_ICD_FILENAMES=" + strings.Join(manifests, ":")}
}

func TestEveryRouteToTheDriver(t *testing.T) {
	linked := testrig.Compile(t, filepath.Join(t.TempDir(), "linked"), "testdata/cases.c", "-lvulkan")
	volk := testrig.Compile(t, filepath.Join(t.TempDir(), "volk"), "testdata/cases.c", "-DVOLK")
	for name, command := range map[string][]string{"loader": {linked, "loader"}, "driver": {linked, "driver"},
		"volk": {volk, "driver"}} {
		t.Run(name, func(t *testing.T) {
			expectCases(t, expect.Each(t, onLavapipe(t), command, "leak", "destroy", "import", "exhaust"))
		})
	}
}

func expectCases(t *testing.T, g expect.Group) {
	leak := g.Process(t, "leak")
	memory := leak.Memory
	expect.Equal(t, "peak, allocated, freed", []uint64{memory.PeakBytes, memory.AllocatedBytes, memory.FreedBytes},
		[]uint64{7 * mib, 10 * mib, 6 * mib})
	expect.Equal(t, "each call once", leak.Handles["VkDeviceMemory"], report.HandleCount{Created: 4, Live: 2})
	expect.Equal(t, "by kind", expect.Held(leak), map[string]uint64{"device": 4 * mib})
	expect.Equal(t, "at its line", expect.SiteAt(leak, expect.GuiltyLine(t, "testdata/cases.c", "asking")), 4*mib)
	nameAndSize := strings.TrimSpace(g.Printed("leak"))
	name := nameAndSize[:strings.LastIndexByte(nameAndSize, ' ')]
	expect.Equal(t, "devices", expect.Devices(g.Document, "llvmpipe"), []string{"name:" + name + " " + nameAndSize})

	destroy := g.Process(t, "destroy")
	expect.Equal(t, "after a device's end", expect.Held(destroy), map[string]uint64{"device": 1026 * mib})
	expect.Equal(t, "devices", destroy.Handles["VkDevice"], report.HandleCount{Created: 2, Live: 1})

	expect.Equal(t, "imports", expect.Held(g.Process(t, "import")), map[string]uint64{"imported": 2 * mib, "device": mib})
	expect.Equal(t, "failures", expect.Causes(g.Process(t, "exhaust")), []string{
		"vkAllocateMemory 1125899906842624 too_large", "vkAllocateMemory 536870912 oom",
	})
}
