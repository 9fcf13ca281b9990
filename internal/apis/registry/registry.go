// Package registry lists every API and framework. A new one is a folder beside this
// one, and a line here.
package registry

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/cuda"
	"github.com/gpumemtop/gpumemtop/internal/apis/heap"
	"github.com/gpumemtop/gpumemtop/internal/apis/hsa"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/apis/unhooked"
)

// APIs are all that bear on GPU memory.
var APIs = slices.Concat([]*apis.API{
	opencl.API,
	hsa.API,
	cuda.API,
}, unhooked.APIs)

// Table numbers the hooks and types of APIs. The heap's come last, so that all other
// numbers are the same with and without them.
func Table(withHeap bool) *apis.Table {
	if withHeap {
		return apis.NewTable(append(slices.Clip(APIs), heap.API)...)
	}
	return apis.NewTable(APIs...)
}
