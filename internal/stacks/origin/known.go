package origin

import (
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// plumbingFrames are those of language runtimes, of thin wrappers and of each GPU runtime.
var plumbingFrames = apis.Frames{
	Modules: []string{
		"libc.so", "libc-", "ld-linux", "ld-musl", "libpthread", "libdl.", "libstdc++", "libc++", "libgcc_s", "libgomp", "libomp",
		"libffi", "libpython", "python3", "python2", "_ctypes", "_cffi_backend", "[",
		"libjvm.", "libjli.", "libjava.", "libnode.", "libuv.", "libmono", "mono-sgen", "libjulia", "sys.so",
	},
	Functions: []string{
		"std::", "__gnu_cxx::", "pybind11::", "nanobind::", "__libc_", "runtime.", "_cgo", "crosscall", "core::", "alloc::",
		"v8::", "v8impl::", "node::", "Builtins_", "uv_",
		"github.com/gpumemtop/gpumemtop/internal/workload/cl.", // the generator's own binding
	},
	Files: []string{
		"/include/c++/", "/rustc/", "_cgo_gotypes.go", ".cgo2.c", "cgo-gcc-prolog",
		"internal/workload/cl/", "internal/workload/tally/", "internal/workload/run.go", // the generator's own binding
	},
}

// hookedFrameworks go by the name of their first package.
var hookedFrameworks []*apis.API

// Know adds the frames of some APIs. The registry calls it as it is initialised: importing
// that here would keep each API's tests from using the ledger and the reports.
func Know(all []*apis.API) {
	for _, api := range all {
		if api.Framework() && len(api.Frames.Packages) > 0 {
			hookedFrameworks = append(hookedFrameworks, api)
			continue
		}
		plumbingFrames.Modules = append(plumbingFrames.Modules, api.Frames.Modules...)
		plumbingFrames.Functions = append(plumbingFrames.Functions, api.Frames.Functions...)
		plumbingFrames.Files = append(plumbingFrames.Files, api.Frames.Files...)
	}
}

var (
	// frameworks allocate on their callers' behalf. These are prefixes of their libraries and packages.
	frameworks = []string{
		"torch", "nccl", "rccl", "cublas", "cufft", "cudnn", "cusparse", "cusolver", "curand", "cutensor", "nvshmem",
		"rocblas", "rocfft", "rocsparse", "rocsolver", "hipblas", "hipfft", "MIOpen", "clBLAS", "clFFT", "clblast",
		"pyopencl", "pycuda", "cupy", "numba", "jax", "xla", "tensorflow", "triton", "ggml", "rmm", "wgpu",
	}
	// linkedFrameworks maps the prefixes of functions to the frameworks that are often linked statically.
	linkedFrameworks = [][2]string{
		{"nccl", "nccl"}, {"c10::", "torch"}, {"at::", "torch"}, {"torch::", "torch"}, {"ggml_", "ggml"}, {"rmm::", "rmm"},
		{"VmaAllocator_T::", "vma"}, {"VmaBlockVector::", "vma"}, {"vmaCreate", "vma"}, {"vmaAllocate", "vma"}, {"wgpu::", "wgpu"},
		{"wgpu_core::", "wgpu"},
		{"wgpu_hal::", "wgpu"}, {"gpu_alloc::", "wgpu"},
	}

	// A bundle keeps no sign of where its Python files were installed, so these go by name.
	bundledPackages = []string{"numpy", "scipy", "pytools", "transformers", "accelerate", "diffusers", "torchvision", "keras",
		"openmm"}
	bundledStandard = []string{
		"threading", "runpy", "functools", "contextlib", "copy", "pickle", "asyncio", "concurrent", "multiprocessing", "importlib",
		"ctypes", "unittest", "PyInstaller", "pyimod01_archive", "pyimod02_importers",
	}

	launchers = []string{"node", "java", "mono", "julia", "dotnet"}

	// The packages of JIT languages that only pass calls on.
	managedPlumbing = []string{"java.", "javax.", "jdk.", "sun.", "com.sun.", "org.lwjgl.", "org.jocl.", "org.bytedeco.", "jcuda.",
		"System."}
)

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// asFramework returns a library's layer and name, or else the given layer.
func asFramework(library string, otherwise layer) (layer, string) {
	for _, api := range hookedFrameworks {
		if slices.Contains(api.Frames.Packages, library) {
			return framework, api.Frames.Packages[0]
		}
	}
	for _, name := range frameworks {
		// torch_cuda and cublasLt are parts of torch and cublas; torchvision is not.
		if rest, found := strings.CutPrefix(library, name); found &&
			(rest == "" || rest == "lib" || rest[0] < 'a' || rest[0] == '_') {
			return framework, name
		}
	}
	return otherwise, library
}

// linkedFramework returns the framework that a function or its module belongs to, or "".
func linkedFramework(function, moduleBase string) string {
	for _, api := range hookedFrameworks {
		if hasAnyPrefix(function, api.Frames.Functions) || hasAnyPrefix(moduleBase, api.Frames.Modules) {
			return api.Frames.Packages[0]
		}
	}
	for _, known := range linkedFrameworks {
		if strings.HasPrefix(function, known[0]) {
			return known[1]
		}
	}
	return ""
}
