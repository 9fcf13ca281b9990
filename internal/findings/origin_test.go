package findings_test

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestOriginAndLibrary(t *testing.T) {
	const system, app = "/usr/lib/x86_64-linux-gnu/", "/src/app"
	user, below := source("load", "/src/io.cpp", 7), native("__libc_start_main", system+"libc.so.6")
	for name, test := range map[string]struct {
		frames          []events.Frame
		origin, library string
	}{
		"no stack":        {nil, "", ""},
		"only plumbing":   {[]events.Frame{native("", system+"libamdhip64.so.5"), below}, "", ""},
		"stripped":        {[]events.Frame{native("", app), below}, "app+0x1234", ""},
		"own library":     {[]events.Frame{native("blur", "/src/libimage.so"), user}, "blur (libimage.so)", "image"},
		"system library":  {[]events.Frame{native("cv::UMat::create", system+"libopencv_core.so.406"), user}, "load (io.cpp:7)", "opencv_core"},
		"renamed library": {[]events.Frame{native("", site+"x.libs/libcufft-1a2b3c4d.so.11"), user}, "load (io.cpp:7)", "cufft"},
		"HIP":             {[]events.Frame{native("", system+"libamdhip64.so.5"), native("hipMalloc", system+"libamdhip64.so.5"), user}, "load (io.cpp:7)", ""},
		"static cudart": {[]events.Frame{native("", app), native("libcudart_static_4d8b33", app), native("", app), native("cudaMalloc", app),
			source("cudaError cudaMalloc<float>(float**, unsigned long)", "/usr/local/cuda/include/cuda_runtime.h", 789), user}, "load (io.cpp:7)", ""},
		"a user's cudaHelper": {[]events.Frame{native("cudaMalloc", app), source("cudaHelper", "/src/h.cu", 3), user}, "cudaHelper (h.cu:3)", ""},
		"cl.hpp": {[]events.Frame{source("Buffer", "/usr/include/CL/opencl.hpp", 4000),
			native("void std::vector<cl::Buffer, std::allocator<cl::Buffer> >::emplace_back<int>(int&&)", app), user}, "load (io.cpp:7)", ""},
		"go-opencl": {[]events.Frame{native("", app), native("runtime.asmcgocall", app), native("github.com/jgillich/go-opencl/cl._Cfunc_clCreateBuffer", app),
			source("example.com/sim/grid.(*Grid).Grow", "/src/grid.go", 9)}, "grid.(*Grid).Grow (grid.go:9)", ""},
		"Rust":          {[]events.Frame{native("<ocl::Buffer<T> as core::Clone>::clone", app), source("sim::run", "/src/main.rs", 2)}, "sim::run (main.rs:2)", ""},
		"PyTorch":       {tensorAt(5), "step (train.py:5)", "torch"},
		"backward pass": {append(tensorAt(5)[:4], native("torch::autograd::generated::AddmmBackward0::apply", site+"torch/lib/libtorch_cpu.so"), below), "the backward pass (AddmmBackward0)", "torch"},
		"Debian's pyopencl": {[]events.Frame{native("", "/usr/lib/python3/dist-packages/pyopencl/_cl.cpython-311.so"), native("", "/usr/bin/python3.11"),
			python("run", "/usr/lib/python3.11/threading.py", 1), python("<module>", "/tmp/a.py", 4)}, "<module> (a.py:4)", "pyopencl"},
		"an installed program": {append(tensorAt(5)[:6], python("load_model", site+"vllm/worker.py", 80), python("_run", "<frozen runpy>", 1)), "load_model (worker.py:80)", "torch"},
	} {
		p := start().At(test.frames...)
		p.Buffer(1)
		m := monitor.New()
		m.Apply(p.Events)
		got := m.Snapshot(snapshot.Query{AllSites: true}).Processes[0].Sites[0]
		if origin := findings.Describe(got.Origin); origin != test.origin || got.Library != test.library {
			t.Errorf("%s: %q in %q, want %q in %q", name, origin, got.Library, test.origin, test.library)
		}
	}
}
