package origin_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	_ "github.com/gpumemtop/gpumemtop/internal/apis/registry" // which says whose frames are whose
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

const (
	system = "/usr/lib/x86_64-linux-gnu/"
	conda  = "/home/secret/miniforge3/envs/a/"
	site   = conda + "lib/python3.12/site-packages/"
	app    = "/home/secret/app"
)

type frames = []events.Frame

func native(function, module string) events.Frame {
	return events.Frame{Function: function, Module: module, Offset: 0x1234}
}

func source(function, file string, line int) events.Frame {
	return events.Frame{Function: function, File: file, Line: line, Module: app}
}

func python(function, file string, line int) events.Frame {
	return events.Frame{Function: function, File: file, Line: line, Python: true}
}

func torch(function string) events.Frame { return native(function, site+"torch/lib/libtorch_cpu.so") }

var (
	user   = source("load", "/home/secret/io.cpp", 7)
	script = python("step", "/home/secret/train.py", 5)
	below  = native("__libc_start_main", system+"libc.so.6")
	tensor = frames{
		native("cudaMalloc", site+"nvidia/cuda_runtime/lib/libcudart.so.12"), native("", site+"torch/lib/libc10_cuda.so"),
		torch("at::detail::empty_cuda"),
	}
	forward = python("Module._call_impl", site+"torch/nn/modules/module.py", 1)
	engine  = torch("torch::autograd::Engine::evaluate_function")
)

func under(inner frames, outer ...events.Frame) frames { return slices.Concat(inner, outer) }

var blames = map[string]struct {
	frames          frames
	origin, library string
}{
	"no stack":      {nil, "", ""},
	"only plumbing": {frames{native("", system+"libamdhip64.so.5"), below}, "", ""},
	"stripped":      {frames{native("", app), below}, "app+0x1234", ""},
	"partly stripped": {frames{native("", app), native("", app), native("load_mesh", app), native("main", app)}, "load_mesh (app)",
		""},
	"own library":     {frames{native("blur", "/home/secret/libimage.so"), user}, "blur (libimage.so)", "image"},
	"system library":  {frames{native("cv::UMat::create", system+"libopencv_core.so.406"), user}, "load (io.cpp:7)", "opencv_core"},
	"renamed library": {frames{native("", site+"x.libs/libcufft-1a2b3c4d.so.11"), user}, "load (io.cpp:7)", "cufft"},
	"conda, from C++": {frames{native("Array::initialize", conda+"lib/plugins/libOpenMMOpenCL.so"), user}, "load (io.cpp:7)",
		"OpenMMOpenCL"},
	"conda's DWARF": {frames{source("grow", "/home/conda/feedstock_root/work/a.cpp", 3), script}, "step (train.py:5)", ""},
	"an extension":  {frames{native("run", "/home/secret/fast.cpython-312.so"), script}, "step (train.py:5)", ""},
	"own extension": {frames{user, script}, "load (io.cpp:7)", ""},
	"static cudart": {frames{
		native("", app), native("libcudart_static_4d8b33", app), native("", app), native("cudaMalloc", app),
		source("cudaMalloc<float>", conda+"include/cuda_runtime.h", 789), user,
	}, "load (io.cpp:7)", ""},
	"a user's cudaHelper": {frames{native("cudaMalloc", app), source("cudaHelper", "/src/h.cu", 3), user}, "cudaHelper (h.cu:3)", ""},
	"a user's gpu_alloc":  {frames{source("gpu_alloc", "/src/h.c", 3), user}, "gpu_alloc (h.c:3)", ""},
	"cl.hpp": {frames{
		source("Buffer", conda+"include/CL/opencl.hpp", 4000),
		native("void std::vector<cl::Buffer>::emplace_back<int>(int&&)", app), user,
	}, "load (io.cpp:7)", ""},
	"go-opencl": {frames{
		native("", app), native("runtime.asmcgocall", app), native("github.com/jgillich/go-opencl/cl._Cfunc_clCreateBuffer", app),
		source("example.com/sim/grid.(*Grid).Grow", "/src/grid.go", 9),
	}, "grid.(*Grid).Grow (grid.go:9)", ""},
	"Rust": {frames{native("<ocl::Buffer<T> as core::Clone>::clone", app), source("sim::run", "/src/main.rs", 2)},
		"sim::run (main.rs:2)", ""},
	"PyTorch": {under(tensor, forward, script), "step (train.py:5)", "torch"},
	"backward alone": {
		under(tensor, torch("torch::autograd::generated::AddmmBackward0::apply"), engine, below),
		"the backward pass (AddmmBackward0)", "torch",
	},
	"an installed program": {under(tensor,
		python("load_model", site+"vllm/worker.py", 80), python("main", site+"vllm/cli.py", 9),
		python("<module>", conda+"bin/vllm", 8),
	), "load_model (worker.py:80)", "torch"},
	"a script in bin": {frames{native("", system+"libffi.so.8"), python("<module>", "/home/secret/bin/train", 8)}, "train:8", ""},
	"generated code": {under(tensor,
		python("call", "/tmp/torchinductor_secret/ab/cab.py", 90), python("forward", "<eval_with_key>.3", 6),
		python("__init__", "<string>", 2), script,
	), "step (train.py:5)", "torch"},
	"python -c": {under(tensor, python("f", "<string>", 2), python("<module>", "<string>", 3)), "f (<string>:2)", "torch"},
	"a spawned worker": {under(tensor,
		python("__init__", "<string>", 2), script, python("spawn_main", conda+"lib/python3.12/multiprocessing/spawn.py", 1),
		python("<module>", "<string>", 1),
	), "step (train.py:5)", "torch"},
	"a bundle": {frames{
		native("", "/tmp/_MEI1/pyopencl/_cl.cpython-312.so"), python("Array.__init__", "pyopencl/array.py", 1),
		python("on_frame", "player/video.py", 11), python("<module>", "main.py", 3), native("", app),
	}, "on_frame (video.py:11)", "pyopencl"},
	"a comprehension": {frames{python("load.<locals>.<listcomp>", "/a.py", 4)}, "load (a.py:4)", ""},
}

func TestBlame(t *testing.T) {
	for name, test := range blames {
		stack := events.Stack{Frames: slices.Clone(test.frames)}
		for _, state := range []string{"as in an old recording", "marked"} {
			if got := origin.Of(stack); origin.Describe(got.Frame) != test.origin || got.Library != test.library {
				t.Errorf("%s, %s: %q in %q, want %q in %q", name, state, origin.Describe(got.Frame), got.Library, test.origin,
					test.library)
			}
			origin.Mark(&stack)
		}
	}
}

func TestPublicPathsKeepTheBlameAndNoSecret(t *testing.T) {
	for name, test := range blames {
		stack := events.Stack{Frames: slices.Clone(test.frames)}
		origin.Mark(&stack)
		for i := range stack.Frames {
			f := &stack.Frames[i]
			if f.File, f.Module = origin.PublicPath(f.File),
				origin.PublicPath(f.Module); strings.Contains(f.File+f.Module, "secret") {
				t.Errorf("%s: %+v is left", name, f)
			}
		}
		if got := origin.Describe(origin.Frame(stack)); got != test.origin {
			t.Errorf("%s: %q is blamed, want %q", name, got, test.origin)
		}
	}
}

func TestAFrameworksOwnThreadIsNamedByItsTask(t *testing.T) {
	plugin := site + "jax_plugins/xla_cuda12/xla_cuda_plugin.so"
	for want, stack := range map[string]frames{
		"the backward pass": under(tensor, engine),
		"XLA's autotuner": {{Function: "tsl::BFCAllocator::AllocateRaw", Module: plugin},
			{Function: "xla::Autotuner::Tune", Module: plugin}},
	} {
		if blame := origin.Of(events.Stack{Frames: stack}); origin.Describe(blame.Frame) != want || blame.Advice != "" {
			t.Errorf("want %s and no advice, got %+v", want, blame)
		}
	}
}

func TestPurpose(t *testing.T) {
	adam := site + "torch/optim/adam.py"
	for _, test := range []struct {
		frames frames
		want   string
	}{
		{under(tensor, script), ""},
		{frames{native("ggml_backend_alloc_ctx_tensors_from_buft", app), native("llama_model::load_tensors()", app)},
			"model weights"},
		{frames{native("ggml_vk_create_buffer", app), native("llama_kv_cache::llama_kv_cache(int)", app)}, "the KV cache"},
		{frames{native("ggml_gallocr_reserve_n", app), native("llama_context::graph_reserve", app)}, "compute buffers"},
		{frames{native("ggml_vk_create_buffer", app), user}, ""},
		{frames{native("load_tensors", app), user}, ""},
		{under(tensor, python("Module._apply", forward.File, 1), script), "parameters"},
		{under(tensor, python("Linear.__init__", site+"torch/nn/modules/linear.py", 1), script), "parameters"},
		{under(tensor, script, forward, script), "activations"},
		{under(tensor, engine, script), "gradients"},
		{under(tensor, forward, python("recompute_fn", site+"torch/utils/checkpoint.py", 1), engine, script), "activations"},
		{under(tensor, python("Adam._init_group", adam, 1), python("Adam.step", adam, 2), script), "optimizer state"},
		{under(tensor, python("_multi_tensor_adam", adam, 1), python("Adam.step", adam, 2), script), "optimizer temporaries"},
		{under(tensor, python("GPT2MLP.__init__", site+"transformers/models/gpt2/modeling_gpt2.py", 1), script), "parameters"},
		{under(tensor, torch("at::cuda::getCurrentCUDABlasHandle"), forward, script), "workspace"},
		{frames{python("Module._call_impl", "/src/torch/nn/modules/module.py", 1)}, ""},
	} {
		stack := events.Stack{Frames: test.frames}
		if origin.Mark(&stack); stack.Purpose != test.want {
			t.Errorf("got %q, want %q, for %+v", stack.Purpose, test.want, test.frames[min(len(test.frames)-1, len(tensor)):])
		}
	}
}

func TestPool(t *testing.T) {
	c10 := site + "torch/lib/libc10_cuda.so"
	for _, test := range []struct {
		frames frames
		want   string
	}{
		{under(tensor, script), "pytorch"},
		{frames{native("c10::cuda::CUDACachingAllocator::CudaMallocAsync::mallocAsync", c10), native("", c10), script}, ""},
		{frames{native("rmm::mr::pool_memory_resource<rmm::mr::cuda_memory_resource>::expand_pool", app), user}, "rmm"},
		{frames{native("rmm::mr::cuda_memory_resource::do_allocate", app), user}, ""},
		{frames{source("VmaBlockVector::CreateBlock", "/src/vk_mem_alloc.h", 1),
			source("vmaCreateBuffer", "/src/vk_mem_alloc.h", 2), user}, "vma"},
		{frames{source("VmaAllocator_T::AllocateDedicatedMemory", "/src/vk_mem_alloc.h", 1), user}, ""},
	} {
		got := origin.Of(events.Stack{Frames: test.frames})
		if last := test.frames[len(test.frames)-1]; got.Pool != test.want || got.Frame != last {
			t.Errorf("got %+v, want the pool %q and %+v", got, test.want, last)
		}
	}
}
