package apis_test

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
	"github.com/gpumemtop/gpumemtop/internal/apis/cuda"
	"github.com/gpumemtop/gpumemtop/internal/apis/hip"
	"github.com/gpumemtop/gpumemtop/internal/apis/hsa"
	"github.com/gpumemtop/gpumemtop/internal/apis/uncounted"
	"github.com/gpumemtop/gpumemtop/internal/apis/vulkan"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

func TestOneAPIsEndLeavesAnothersObjects(t *testing.T) {
	p := apistest.StartAll(t, apistest.Machine{}, hsa.API, cuda.API)
	p.Call("hsa_amd_memory_pool_allocate", 0x1000, 100)
	p.Call("cuMemAlloc_v2", 0x1000, 20) // the same handle, first type and first owner
	p.Call("hsa_shut_down")
	expect.Equal(t, "outstanding", p.Books().Memory.Outstanding, 20)
}

func TestVulkanDevicesMayShareHandles(t *testing.T) {
	p := apistest.Start(t, vulkan.API, apistest.Machine{})
	p.Call("vkAllocateMemory", 1, 7, 100)
	p.Call("vkAllocateMemory", 2, 7, 20)
	p.Call("vkFreeMemory", 2, 7)
	expect.Equal(t, "outstanding", p.Books().Memory.Outstanding, 100)
}

func TestAFamilyStandsForFunctionsWithoutARow(t *testing.T) {
	table := apis.NewTable(cuda.API)
	for symbol, want := range map[string]string{
		"cuMemAlloc_v2": "cuMemAlloc_v2", "cuMemAlloc_v3": "cuMemAlloc*", "cuMemGetAllocationGranularity": "",
	} {
		got := ""
		if row, found := table.RowOf(symbol); found {
			got = table.Rows[row].Symbol
		}
		expect.Equal(t, symbol, got, want)
	}
}

func TestHIPReportsOnlyWhatHSADidNotSee(t *testing.T) {
	const outOfMemory, outOfResources = 2, 0x1008
	p := apistest.StartAll(t, apistest.Machine{}, hsa.API, hip.API)
	end := p.Begin("hipMalloc", 100)
	p.Begin("hsa_amd_memory_pool_allocate", 0, 100)(outOfResources)
	end(outOfMemory)
	expect.Equal(t, "failures", len(p.Books().Failures), 1)
	p.Begin("hipMalloc", 1<<40)(outOfMemory)
	expect.Equal(t, "its own refusal", p.LastCause(), &events.Failure{TooLarge: true})
}

func TestLibrariesAreKnownByName(t *testing.T) {
	library := apis.Library{Names: []string{"libhsa-runtime64", "libcuda"}}
	for name, want := range map[string]bool{
		"libcuda.so.580.1": true, "libhsa-runtime64.so": true, "libcuda-0a1b2c3d.so.1": true, "libcudart.so": false,
		"libcuda.a": false,
	} {
		expect.Equal(t, name, library.HasName(name), want)
	}
}

func TestARequestToHIPThatNoCardCouldMeetNeedsNoResult(t *testing.T) {
	card := hardware.Device{Key: "a", Vendor: hardware.VendorAMD, TotalBytes: 1000}
	p := apistest.StartAll(t, apistest.Machine{Hardware: []hardware.Device{card}}, hsa.API, hip.API)
	p.Unfollowed = true
	p.Call("hipMalloc", 1000)
	p.Call("hipMallocManaged", 1001)
	expect.Equal(t, "requests that may be met", p.LastCause(), nil)
	p.Call("hipMallocPitch", 11, 100)
	expect.Equal(t, "one that cannot", p.LastCause(), &events.Failure{TooLarge: true})
}

func TestAnUnknownDriverMayFreeMemoryWithItsDevice(t *testing.T) {
	p := apistest.Start(t, vulkan.API, apistest.Machine{})
	p.Call("vkAllocateMemory", 1, 7, 100)
	p.Call("vkFreeMemory", 1, 7)
	p.Call("vkDestroyDevice", 1)
	expect.Equal(t, "a tidy device", p.Gaps(), nil)
	p.Call("vkAllocateMemory", 2, 7, 100)
	p.Call("vkDestroyDevice", 2)
	expect.Equal(t, "one with memory left", p.Gaps(), []events.GapKind{events.GapUnknownOwner})
}

func TestADriversOwnEGLContextIsNoUseOfOpenGL(t *testing.T) {
	p := apistest.StartAll(t, apistest.Machine{}, uncounted.APIs...)
	p.Text = "libEGL_nvidia.so.580.1"
	p.Call("eglCreateContext")
	expect.Equal(t, "the driver's", p.Gaps(), nil)
	p.Text = "libSDL2-2.0.so.0"
	p.Call("eglCreateContext")
	expect.Equal(t, "the program's", p.Gaps(), []events.GapKind{events.GapUnhookedAPI})
}
