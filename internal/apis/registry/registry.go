// Package registry lists every API and framework. A new one is a folder beside this
// one, and a line here.
package registry

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/bfc"
	"github.com/gpumemtop/gpumemtop/internal/apis/cuda"
	"github.com/gpumemtop/gpumemtop/internal/apis/cupy"
	"github.com/gpumemtop/gpumemtop/internal/apis/heap"
	"github.com/gpumemtop/gpumemtop/internal/apis/hip"
	"github.com/gpumemtop/gpumemtop/internal/apis/hsa"
	"github.com/gpumemtop/gpumemtop/internal/apis/levelzero"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/apis/torch"
	"github.com/gpumemtop/gpumemtop/internal/apis/uncounted"
	"github.com/gpumemtop/gpumemtop/internal/apis/vulkan"
)

// APIs are all that bear on GPU memory.
var APIs = slices.Concat([]*apis.API{
	opencl.API,
	hsa.API,
	hip.API,
	cuda.API,
	vulkan.API,
	levelzero.API,
	torch.API,
	bfc.API,
	cupy.API,
}, uncounted.APIs)

// Table numbers the hooks and types of APIs. The heap's come last, so that all other
// numbers are the same with and without them.
func Table(withHeap bool) *apis.Table {
	if withHeap {
		return apis.NewTable(append(slices.Clip(APIs), heap.API)...)
	}
	return apis.NewTable(APIs...)
}
