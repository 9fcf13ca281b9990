package opencl_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const enqueuesWithEvents = 33

func TestStub(t *testing.T) {
	g := traceEach(t, stub(t, "libstub.so"), []string{program(t, "stubbed")},
		"imports", "pipes", "mipmaps", "video", "nulls", "failed_releases", "enqueues", "only_svm_free_event", "full_device",
		"handles", "refusals", "many_svm_blocks", "unused_extensions", "vendor_allocator", "failed_waits", "buffer", "named_buffer")

	t.Run("imports are apart from memory", func(t *testing.T) {
		process := g.expectMemory(t, "imports", figures{37, 37, 0})
		imported := process.ByKind["imported"]
		expect.Equal(t, "bytes, objects, frees", [3]uint64{imported.AllocatedBytes, imported.Allocations, imported.Frees},
			[3]uint64{1400, 9, 1})
	})
	t.Run("sizes", func(t *testing.T) {
		g.expectMemory(t, "pipes", figures{1 << 33, 1<<33 + 1200, 1 << 33})
		const mipmapped = (8*4 + 4*2 + 2*1 + 1*1) * 5 * 4
		g.expectMemory(t, "mipmaps", figures{mipmapped, mipmapped, 0})
		g.expectMemory(t, "video", figures{}, "unknown_size")
	})
	t.Run("nulls count nothing", func(t *testing.T) {
		process := g.expectMemory(t, "nulls", figures{})
		expectHandles(t, process, "cl_mem", 0, 0)
		expect.Equal(t, "failures", failures(process), []string{
			"clCreateBuffer CL_INVALID_CONTEXT 64", "clCreateImage ? 0", "clCreateImage CL_INVALID_IMAGE_DESCRIPTOR 0",
			"clCreateImage CL_INVALID_IMAGE_FORMAT_DESCRIPTOR 0", "clCreateSubBuffer CL_INVALID_MEM_OBJECT 0",
		})
	})
	t.Run("failed releases and retains have no effect", func(t *testing.T) {
		// The probes take the release of a live handle to succeed.
		want, live := figures{1024, 1254, 1224}, uint64(0)
		if testrig.ThroughAgent() {
			want, live = figures{1224, 1254, 200}, 2
		}
		process := g.expectMemory(t, "failed_releases", want)
		expectHandles(t, process, "cl_mem", 3, live)
		expectHandles(t, process, "svm_pointer", 2, 2)
	})
	t.Run("each enqueue gives its event", func(t *testing.T) {
		process := g.Process(t, "enqueues")
		expectHandles(t, process, "cl_event", enqueuesWithEvents, enqueuesWithEvents)
		expect.Equal(t, "failures", failures(process), nil)
		expectHandles(t, g.Process(t, "only_svm_free_event"), "cl_event", 1, 1)
	})
	t.Run("each enqueue can fail for lack of memory", func(t *testing.T) {
		process := g.expectMemory(t, "full_device", figures{4096, 4096, 0})
		expectHandles(t, process, "cl_event", 0, 0)
		expectAllFailed(t, process, enqueuesWithEvents, "CL_MEM_OBJECT_ALLOCATION_FAILURE")
		expect.Finding(t, process, "out_of_memory", "clEnqueue", "CL_MEM_OBJECT_ALLOCATION_FAILURE", "4.0 KiB")
	})
	t.Run("so can a flush, a finish and a wait", func(t *testing.T) {
		expect.Equal(t, "failures", expect.Causes(g.Process(t, "failed_waits")),
			[]string{"clFinish 0 oom", "clFlush 0 oom", "clWaitForEvents 0 oom"})
	})
	t.Run("handles", func(t *testing.T) {
		process := g.Process(t, "handles")
		for handleType, count := range map[string]uint64{"cl_context": 1, "cl_command_queue": 3, "cl_program": 5, "cl_kernel": 2,
			"cl_sampler": 2, "cl_event": 3} {
			expectHandles(t, process, handleType, count, count)
		}
	})
	t.Run("each creator gives its error", func(t *testing.T) {
		process := g.expectMemory(t, "refusals", figures{})
		expectAllFailed(t, process, 14+6+8, "CL_OUT_OF_HOST_MEMORY")
		sizes := map[string]uint64{}
		for _, failure := range process.Failures {
			if failure.SizeBytes > 0 {
				sizes[strings.TrimPrefix(failure.Call, "clCreate")] = failure.SizeBytes
			}
		}
		expect.Equal(t, "sizes", sizes, map[string]uint64{
			"Buffer": 1, "BufferWithProperties": 2, "Image": 400, "ImageWithProperties": 400, "Image2D": 24, "Image3D": 96, "Pipe": 30,
		})
	})
	t.Run("gaps", func(t *testing.T) {
		g.expectMemory(t, "many_svm_blocks", figures{513 * 8, 513 * 8, 512 * 8}, "table_full")
		g.Process(t, "unused_extensions")
		if gaps := g.Process(t, "vendor_allocator", "unhooked_api").Gaps; len(gaps) == 1 &&
			!strings.Contains(gaps[0].Detail, "clCreateBufferNV") {
			t.Errorf("the gap does not name the allocator: %+v", gaps)
		}
	})
	t.Run("devices", func(t *testing.T) {
		expect.Equal(t, "never asked", expect.Outstanding(g.Process(t, "buffer").ByDevice), map[string]uint64{"unknown": 4096})
		expect.Equal(t, "asked", expect.Outstanding(g.Process(t, "named_buffer").ByDevice),
			map[string]uint64{"pci:7e57:3a:01.2": 4096})
		expect.Equal(t, "devices", expect.Devices(g.Document, "Stub"), []string{"pci:7e57:3a:01.2 Stub GPU 6442450944"})
	})
}

func expectAllFailed(t *testing.T, process report.Process, calls int, errorName string) {
	t.Helper()
	lines := failures(process)
	expect.Equal(t, "calls that failed", len(lines), calls)
	for _, line := range lines {
		if !strings.Contains(line, " "+errorName+" ") ||
			strings.HasSuffix(line, " oom") != (errorName == "CL_MEM_OBJECT_ALLOCATION_FAILURE") {
			t.Errorf("want %s, got %s", errorName, line)
		}
	}
}

// The headers decide which functions there are, so a hook cannot be forgotten.
func TestEveryFunctionThatGivesAnObjectIsHooked(t *testing.T) {
	givesObject := regexp.MustCompile(`CL_API_ENTRY[^;(]* cl_(?:mem|context|command_queue|program|kernel|sampler|event) CL_API_CALL\s+(cl\w+)\(|` +
		`CL_API_CALL\s+(clEnqueue\w+)\([^;]*[^t] cl_event \*\s*event\b`)
	found := 0
	for _, header := range []string{"cl.h", "cl_gl.h", "cl_egl.h"} {
		text, err := os.ReadFile("/usr/include/CL/" + header)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range givesObject.FindAllStringSubmatch(string(text), -1) {
			found++
			if name := match[1] + match[2]; !slices.ContainsFunc(opencl.API.Hooks, func(h apis.Hook) bool { return h.Symbol == name }) {
				t.Errorf("%s is not hooked", name)
			}
		}
	}
	if found < enqueuesWithEvents+28 {
		t.Errorf("only %d functions were found in the headers", found)
	}
}

func TestEventsAreNotWatchedWithoutDeep(t *testing.T) {
	document, _ := testrig.Traced(t, stub(t, "libstub.so"), "--deep=false", "--", program(t, "stubbed"), "enqueues")
	process := expect.Sole(t, document)
	count, watched := process.Handles["cl_event"]
	if watched || slices.ContainsFunc(process.Sites, func(s report.Site) bool { return s.Type == "cl_event" }) {
		t.Errorf("events are counted, though their releases are not seen: %+v, %+v", count, process.Sites)
	}
}

func TestAMDsOpenCLIsABreakdownOfHSA(t *testing.T) {
	process := traceEach(t, stub(t, "libamdocl64.so"), []string{program(t, "stubbed")}, "buffer").expectMemory(t, "buffer", figures{})
	expect.Equal(t, "by API", expect.Outstanding(process.ByAPI), map[string]uint64{"opencl": 4096})
}
