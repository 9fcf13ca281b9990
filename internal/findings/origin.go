package findings

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// layer is how far a frame is from the user's own code.
type layer uint8

const (
	plumbing  layer = iota // GPU runtimes, language runtimes and thin wrappers
	framework              // known to allocate on its callers' behalf
	installed              // someone else's, going by where it lies
	own
)

var (
	plumbingModules = []string{
		"libOpenCL", "libpocl", "liboclgrind", "libamdocl", "libnvidia-", "libigdrcl", "libhsa", "libamdhip64", "libcuda.", "libcudart",
		"libc.so", "libc-", "ld-linux", "ld-musl", "libpthread", "libdl.", "libstdc++", "libc++", "libgcc_s", "libgomp", "libomp",
		"libffi", "libpython", "python3", "python2", "_ctypes", "_cffi_backend", "[",
	}
	plumbingFunctions = []string{
		"std::", "__gnu_cxx::", "cl::", "boost::compute::", "thrust::", "cub::", "pybind11::", "nanobind::",
		"cudart::", "__cuda", "libcudart_static", "__device_stub", "__nv_", "__sti_", "__hip", "__libc_",
		"runtime.", "_cgo", "crosscall", "github.com/jgillich/go-opencl/",
		"core::", "alloc::", "ocl::", "ocl_core::", "opencl3::", "cl3::", "cudarc::", "cust::",
	}
	plumbingFiles = []string{
		"/include/c++/", "/CL/cl.hpp", "/CL/cl2.hpp", "/CL/opencl.hpp", "/include/hip/", "/cuda_runtime.h", "/rustc/", "_cgo_gotypes.go", ".cgo2.c", "cgo-gcc-prolog",
		"internal/workload/cl/", "internal/workload/tally/", "internal/workload/run.go", // the generator's own binding
	}

	// frameworks are named by prefixes of their libraries and packages.
	frameworks = []string{
		"torch", "nccl", "rccl", "cublas", "cufft", "cudnn", "cusparse", "cusolver", "curand", "cutensor", "nvshmem",
		"rocblas", "rocfft", "rocsparse", "rocsolver", "hipblas", "hipfft", "MIOpen", "clBLAS", "clFFT", "clblast",
		"pyopencl", "pycuda", "cupy", "numba", "jax", "xla", "tensorflow", "triton", "ggml",
	}
	// frameworkFunctions find the frameworks that are linked statically.
	frameworkFunctions = [][2]string{{"nccl", "nccl"}, {"c10::", "torch"}, {"at::", "torch"}, {"torch::", "torch"}, {"ggml_", "ggml"}}

	systemDirectories = []string{"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/cuda", "/opt/rocm"}
	installedSources  = []string{"/usr/include/", "/pkg/mod/", "/.cargo/registry/"}

	runtimeEntry = regexp.MustCompile(`^(cuda|hip)[A-Z]`)
	wheelSuffix  = regexp.MustCompile(`-[0-9a-f]{6,}$`)
)

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// bareName drops the return type, template arguments and parameters of a C++ name.
func bareName(function string) string {
	function = strings.TrimPrefix(function, "<") // Rust's <T as Trait>
	function = strings.ReplaceAll(function, "(anonymous namespace)::", "")
	if end := strings.IndexAny(function, "(<"); end > 0 {
		function = function[:end]
	}
	if name, _, found := strings.Cut(function, " as "); found {
		return name
	}
	return function[strings.LastIndexByte(function, ' ')+1:]
}

// isRuntimeEntry tells cudaMalloc from a user's cudaHelper, which has a source file.
func isRuntimeEntry(f *events.Frame) bool {
	return !f.Python && runtimeEntry.MatchString(f.Function) && (f.File == "" || hasAnyPrefix(path.Base(f.Module), plumbingModules))
}

// pythonPackage returns the installed package that a file belongs to, or "".
func pythonPackage(file string) string {
	for _, directory := range []string{"/site-packages/", "/dist-packages/"} {
		if _, rest, found := strings.Cut(file, directory); found {
			return rest[:strings.IndexAny(rest+"/", "/.")]
		}
	}
	return ""
}

// libraryName turns /usr/lib/libnccl.so.2 into "nccl". It returns "" for a program.
func libraryName(module string) string {
	name, isLibrary := strings.CutPrefix(path.Base(module), "lib")
	if !isLibrary || !strings.Contains(name, ".so") {
		return pythonPackage(module)
	}
	name, _, _ = strings.Cut(name, ".")
	if strings.HasPrefix(name, "c10") {
		return "torch"
	}
	return wheelSuffix.ReplaceAllString(name, "")
}

// asFramework returns a library's layer and name, or else the given layer.
func asFramework(library string, otherwise layer) (layer, string) {
	for _, name := range frameworks {
		// torch_cuda and cublasLt are parts of torch and cublas; torchvision is not.
		if rest, found := strings.CutPrefix(library, name); found && (rest == "" || rest == "lib" || rest[0] < 'a' || rest[0] == '_') {
			return framework, name
		}
	}
	return otherwise, library
}

// classify returns a frame's layer and the library that it lies in, if any.
func classify(f *events.Frame) (layer, string) {
	if f.Python {
		if library := pythonPackage(f.File); library != "" {
			return asFramework(library, installed)
		}
		if strings.Contains(f.File, "/lib/python3") || strings.HasPrefix(f.File, "<frozen") {
			return plumbing, ""
		}
		return own, ""
	}
	name, library := bareName(f.Function), libraryName(f.Module)
	if found, name := asFramework(library, own); found == framework && !isRuntimeEntry(f) && !strings.HasPrefix(f.Function, "nccl") {
		return found, name
	}
	if isPlumbing(f, name) {
		return plumbing, ""
	}
	for _, known := range frameworkFunctions {
		if strings.HasPrefix(name, known[0]) {
			return framework, known[1]
		}
	}
	if pythonPackage(f.Module) != "" || library != "" && hasAnyPrefix(f.Module, systemDirectories) || containsAny(f.File, installedSources) {
		return installed, library
	}
	return own, library
}

func isPlumbing(f *events.Frame, name string) bool {
	return f.Module == "" && f.Function == "" || name == "_start" || isRuntimeEntry(f) ||
		hasAnyPrefix(path.Base(f.Module), plumbingModules) || strings.Contains(f.Module, "/lib-dynload/") ||
		hasAnyPrefix(name, plumbingFunctions) || strings.Contains(f.Function, "._Cfunc_") || containsAny(f.File, plumbingFiles)
}

// linkedPlumbing reports whether a nameless frame was called, within its own module,
// by the static CUDA runtime or by cgo. Their inner functions often have no symbols.
func linkedPlumbing(frames []events.Frame) bool {
	for i := range frames {
		if f := &frames[i]; f.Function != "" || f.Module != frames[0].Module {
			return i > 0 && f.Module == frames[0].Module && (isRuntimeEntry(f) || containsAny(f.Function, []string{"cudart", "cgocall", "._Cfunc_"}))
		}
	}
	return false
}

// blame is who a stack holds responsible.
type blame struct {
	origin  events.Frame
	caller  events.Frame // the next frame of the user's own
	library string
	entry   string // the function of library, or of HIP or CUDA, that was called
}

// blameOf looks outwards for the user's own code. A program that is installed
// like a library has none, and then the nearest thing to it will do.
func blameOf(stack events.Stack) blame {
	var result blame
	best := plumbing
	for i := range stack.Frames {
		f := &stack.Frames[i]
		layer, library := classify(f)
		if layer == own && linkedPlumbing(stack.Frames[i:min(i+64, len(stack.Frames))]) {
			continue
		}
		if result.library == "" {
			result.library = library
		}
		if layer > best || layer == best && layer != plumbing && f.Python && !result.origin.Python ||
			best == framework && backwardStep(f) != "" {
			best, result.origin = layer, *f
		}
		if layer == own {
			result.caller = firstOwn(stack.Frames[i+1:])
			break
		}
		if f.Function != "" && !f.Python && (result.library == "" && isRuntimeEntry(f) || library != "" && library == result.library) {
			result.entry = bareName(f.Function)
		}
	}
	return result
}

func firstOwn(frames []events.Frame) events.Frame {
	for i := range frames {
		if layer, _ := classify(&frames[i]); layer == own {
			return frames[i]
		}
	}
	return events.Frame{}
}

// backwardStep names the step of PyTorch's backward pass that a frame is, if any.
// That pass has a thread of its own, with nothing of the user's on its stack.
func backwardStep(f *events.Frame) string {
	if name, found := strings.CutPrefix(f.Function, "torch::autograd::"); found {
		if name, isStep := strings.CutSuffix(bareName(name), "::apply"); isStep {
			return strings.TrimPrefix(name, "generated::")
		}
	}
	return ""
}

// Origin returns the first frame of the user's own code, or the zero Frame.
func Origin(stack events.Stack) events.Frame { return blameOf(stack).origin }

// Describe writes a frame as "function (file:line)", or as much of that as is known.
func Describe(f events.Frame) string {
	const longName = 60
	if step := backwardStep(&f); step != "" {
		return fmt.Sprintf("the backward pass (%s)", step)
	}
	function := f.Function
	if strings.HasSuffix(f.File, ".go") {
		qualifier, _, _ := strings.Cut(function, "[")
		function = function[strings.LastIndexByte(qualifier, '/')+1:] // a package's name will do for its path
	} else if len(function) > longName && !f.Python {
		function = bareName(function)
	}
	var where string
	switch {
	case f.File != "" && f.Line > 0:
		where = fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
	case f.File != "":
		where = path.Base(f.File)
	case f.Module != "" && function == "":
		where = fmt.Sprintf("%s+%#x", path.Base(f.Module), f.Offset)
	case f.Module != "":
		where = path.Base(f.Module)
	}
	if function == "" || where == "" {
		return function + where
	}
	return fmt.Sprintf("%s (%s)", function, where)
}
