package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// stackAdvice is for a site that has no line. It is empty where the stack itself says how to get one.
func (s *site) stackAdvice() string {
	switch {
	case !s.process.view.Start.Stacks:
		return "No line is known for it: trace it without --no-stacks."
	case s.blame.Advice == "":
		return "No line is known for it: -v shows what there is of its stack."
	}
	return ""
}

var purposeAdvice = map[string]string{
	origin.Activations: "Activations grow with the batch and the sequence length. Lower one, checkpoint them, " +
		"or use torch.no_grad() where nothing is trained.",
	origin.Parameters: "To lower the peak, load the weights in a smaller type, or shard them.",
	origin.Gradients: "To hold fewer gradients, freeze what need not be trained, " +
		"or call zero_grad(set_to_none=True) before the forward pass.",
	origin.OptimizerState: "An 8-bit or sharded optimizer needs less state.",
	origin.Temporaries:    "Give the optimizer fused=True or foreach=False, and its step makes fewer temporaries.",
	origin.ModelWeights:   "The weights are the largest part. Use a smaller quantisation, or put fewer layers on the GPU (-ngl).",
	origin.KVCache:        "The KV cache grows with the context. Shorten that (-c), or quantise the cache (-ctk q8_0 -ctv q8_0).",
	origin.ComputeBuffers: "Compute buffers grow with the batch. Lower it (-ub), or turn on flash attention (-fa).",
}

// lowerAdvice is the next step for someone who wants less of a breakdown.
func (q *inquiry) lowerAdvice(b *snapshot.Breakdown) string {
	at := q.largest(b)
	if at == nil {
		return ""
	}
	line := &b.Lines[0]
	for _, pool := range at.process.Pools {
		free := slices.IndexFunc(b.Lines, func(l snapshot.Line) bool { return l.Key == freeBlocks(pool.Name) })
		if free >= 0 && b.Lines[free].Bytes > b.Bytes/2 && b.Bytes > 1<<30 {
			return "Most of it was never in use at once. " + reserveAdvice(pool.Name)
		}
	}
	switch {
	case at.Reserves != "":
		return at.process.closedPoolAdvice(at.Reserves)
	case len(at.frames) == 0:
		return at.stackAdvice()
	case line.Processes > 1:
		return fmt.Sprintf("Each of %s has its own copy from %s. Share one, or run fewer at once.",
			words.Count(line.Processes, "process"), line.Label)
	case line.Purpose == origin.Workspace && len(b.Lines) > 1 && len(b.Lines[1].Sites) > 0: // a library's, and mostly fixed
		return q.lowerAdvice(&snapshot.Breakdown{Bytes: b.Bytes, Lines: b.Lines[1:]})
	case purposeAdvice[line.Purpose] != "":
		return purposeAdvice[line.Purpose]
	case line.Objects > 1:
		return fmt.Sprintf("To lower the peak, start at %s: %s of its allocations were held at once.", line.Label,
			words.Grouped(line.Objects))
	}
	return "To lower the peak, start at " + line.Label + ": ask for less there, or free it sooner."
}
func growthAdvice(g *group) string {
	at := g.growth.sites[0]
	if hold := g.causingHold(); hold != nil {
		return holdAdvice(hold)
	}
	switch {
	case g.key.reserves != "":
		return at.process.closedPoolAdvice(g.key.reserves)
	case len(at.frames) == 0:
		return at.stackAdvice()
	case g.growth.gain.Bytes > 0 && g.growth.gain.Objects < fewestRises:
		return at.LineLabel + " replaces its result by a larger one each time. Bound what it adds to, " +
			"or move the older part to the CPU."
	case slices.ContainsFunc(g.keepers(), func(at *site) bool { return at.Stack.Purpose == origin.Activations }):
		return "Something keeps a result of " + at.LineLabel + " from each step. Keep its .item() or .detach().cpu(), or drop it. " +
			"Outside torch.no_grad(), a result holds its whole graph."
	case at.Stack.Purpose == origin.Parameters || at.Stack.Purpose == origin.OptimizerState:
		return "Something keeps the models or optimizers of earlier rounds. Drop them, or keep a copy on the CPU."
	case at.Pool != "" && at.Origin.Python:
		return "Something keeps what " + at.LineLabel + " makes in each step. Keep a number, or move it to the CPU."
	case at.Origin.Python:
		return "Something keeps what " + at.LineLabel +
			" makes each time, such as a list, a cache, a stored exception or a reference cycle. Drop it, or bound it."
	}
	return "Release what " + at.LineLabel + " makes once it has been used."
}

func (s *subject) closedPoolAdvice(pool string) string {
	switch pool {
	case "wgpu", "vma", "ggml", "onnxruntime": // they cannot be turned off
		return "Look for what is made in each step and never destroyed, starting at the line where the pool grew."
	case "pytorch", "xla", "cupy":
		if s.Deep {
			return "The lines inside it could not be seen. For JAX and CuPy that needs root, and --source probes."
		}
		return "To see the lines inside it, use --deep, or press d on the screen."
	}
	return "Run once without the pool, to see the line that keeps the memory."
}

// reserveAdvice says how to have a pool keep less free.
func reserveAdvice(pool string) string {
	switch pool {
	case "pytorch":
		return "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or call torch.cuda.empty_cache()."
	case "xla":
		return "Set XLA_PYTHON_CLIENT_PREALLOCATE=false for JAX, or TF_FORCE_GPU_ALLOW_GROWTH=true for TensorFlow."
	case "cupy":
		return "Call cupy.get_default_memory_pool().free_all_blocks(), or set CUPY_GPU_MEMORY_LIMIT."
	}
	return "Have " + poolName(pool) + " give back its free blocks."
}

func holdAdvice(hold *snapshot.HeldBy) string {
	place := cmp.Or(origin.Label(hold.Origin), hold.Call)
	switch {
	case isMapping(hold.Child):
		return "Unmap what " + place + " maps, before the release."
	case hold.Child != "":
		return "Release each " + hold.Child + " that " + place + " makes."
	}
	return "Give back the reference that " + place + " takes: release it, or drop what holds it."
}
