package origin

import (
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// poolFunctions maps parts of the names of the functions by which a pool grows to that pool.
var poolFunctions = [][2]string{
	{"BFCAllocator::", "xla"},
	{"SingleDeviceMemoryPool", "cupy"},
	{"pyopencl::memory_pool", "pyopencl"},
	{"pycuda::memory_pool", "pycuda"},
	{"pool_memory_resource", "rmm"},
	{"arena_memory_resource", "rmm"},
	{"VmaBlockVector::", "vma"},
	{"gpu_alloc::buddy::", "wgpu"},
	{"gpu_alloc::freelist::", "wgpu"},
	{"BFCArena::", "onnxruntime"},
	{"ggml_cuda_pool_", "ggml"},
	{"CachingDeviceAllocator::", "cub"},
}

// poolOf returns the pool whose allocator a frame is, or "".
func poolOf(frames []events.Frame, i int) string {
	f := &frames[i]
	if f.Python {
		return ""
	}
	// Only its CudaMallocAsync backend leaves the pooling to the driver.
	if hasAnyPrefix(path.Base(f.Module), []string{"libc10_cuda", "libc10_hip", "libc10_xpu"}) {
		if slices.ContainsFunc(frames[:min(i+4, len(frames))], isAsyncBackend) {
			return ""
		}
		return "pytorch"
	}
	for _, known := range poolFunctions {
		if strings.Contains(f.Function, known[0]) {
			return known[1]
		}
	}
	return ""
}

func isAsyncBackend(f events.Frame) bool { return strings.Contains(f.Function, "MallocAsync") }
