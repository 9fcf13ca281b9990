package origin

import (
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// What PyTorch's memory is for.
const (
	Parameters     = "parameters"
	Gradients      = "gradients"
	OptimizerState = "optimizer state"
	Activations    = "activations"
	Workspace      = "workspace"
	Temporaries    = "optimizer temporaries"
)

// What the memory of llama.cpp and ggml is for.
const (
	ModelWeights   = "model weights"
	KVCache        = "the KV cache"
	ComputeBuffers = "compute buffers"
)

// ComesByLayer reports whether memory for a purpose is made anew by each layer of a model.
func ComesByLayer(purpose string) bool {
	return slices.Contains([]string{Parameters, Gradients, OptimizerState, Activations, Workspace, Temporaries}, purpose)
}

// ggmlPurposes go by parts of the names of functions in llama.cpp and ggml.
var ggmlPurposes = []struct {
	purpose   string
	functions []string
}{
	{ModelWeights, []string{"load_tensors", "_model_load"}},
	{KVCache, []string{"kv_cache", "llama_memory_recurrent"}},
	{ComputeBuffers, []string{"ggml_gallocr_", "ggml_vk_preallocate_buffers", "ggml_cuda_pool"}},
}

func purposeInGGML(frames []events.Frame) string {
	for i := range frames {
		for _, known := range ggmlPurposes {
			if !frames[i].Python && containsAny(BareName(frames[i].Function), known.functions) {
				return known.purpose
			}
		}
	}
	return ""
}

var (
	workspaceFunctions = []string{"Workspace", "_workspace", "getCurrentCUDABlasHandle", "run_conv_plan"}
	weightLoaders      = []string{"_load_state_dict_into_meta_model", "set_module_tensor_to_device", "_materialize_copy",
		"load_state_dict"}
)

// purposeOf goes by the innermost frame that tells. So a forward pass that is run again
// within the backward one makes activations.
func purposeOf(frames []events.Frame) string {
	if slices.ContainsFunc(frames, func(f events.Frame) bool { return strings.HasPrefix(f.Function, "ggml_") }) {
		return purposeInGGML(frames)
	}
	if !slices.ContainsFunc(frames, func(f events.Frame) bool { return strings.HasPrefix(LibraryName(f.Module), "torch") }) {
		return ""
	}
	for i := range frames {
		if purpose := purposeAt(frames, i); purpose != "" {
			return purpose
		}
	}
	return ""
}

func purposeAt(frames []events.Frame, i int) string {
	f := &frames[i]
	switch {
	case !f.Python:
		if name := BareName(f.Function); strings.HasPrefix(name, "torch::autograd::Engine::") {
			return Gradients
		} else if strings.HasPrefix(name, "at::") && containsAny(name, workspaceFunctions) {
			return Workspace
		}
	case strings.Contains(f.File, "torch/optim/"):
		return purposeInOptimizer(frames, i)
	case slices.Contains(weightLoaders, method(f)) && !f.User && !slices.ContainsFunc(frames[i:], isInOptimizer):
		return Parameters
	case method(f) == "__init__" && !f.User && strings.Contains(f.File,
		"/models/"): // of transformers, timm, torchvision and the like
		return Parameters
	case !strings.Contains(f.File, "torch/nn/modules/"):
	case method(f) == "_apply" || method(f) == "__init__":
		return Parameters
	case method(f) == "_call_impl":
		return Activations
	}
	return ""
}

func isInOptimizer(f events.Frame) bool { return strings.Contains(f.File, "torch/optim/") }

// purposeInOptimizer tells what an optimizer keeps from the temporaries of its step.
func purposeInOptimizer(frames []events.Frame, i int) string {
	made := func(name string) bool {
		return slices.ContainsFunc(frames[:i], func(f events.Frame) bool { return !f.Python && strings.Contains(f.Function, name) })
	}
	switch f := &frames[i]; {
	case method(f) == "_init_group" || method(f) == "__init__" || strings.Contains(f.Function, "according_to_param_policy"):
		return OptimizerState
	case made("zeros") || strings.HasSuffix(f.File, "/sgd.py") && made("clone"):
		return OptimizerState
	case strings.Contains(f.Function, "_tensor_") || strings.HasPrefix(f.Function, "_fused_"):
		return Temporaries
	}
	return ""
}

// method drops the class from a Python function's name.
func method(f *events.Frame) string { return f.Function[strings.LastIndexByte(f.Function, '.')+1:] }
