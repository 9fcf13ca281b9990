// Package heap hooks the C library's allocator and turns its calls into events.
package heap

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const typeBlock events.TypeID = 1

const (
	opAllocate      uint8 = iota // size
	opAllocateArray              // count, size
	opAllocateOut                // size, block
	opReallocate                 // size, old block
	opFree                       // block
)

// API is malloc and its kin. Functions such as reallocarray, strdup and operator
// new are seen through the ones here that they call.
var API = &apis.API{
	Name:      "heap",
	Signature: []string{"malloc"},
	Hooks: []apis.Hook{
		allocator("malloc", opAllocate, apis.Arg(1)),
		allocator("valloc", opAllocate, apis.Arg(1)),
		allocator("pvalloc", opAllocate, apis.Arg(1)),
		allocator("aligned_alloc", opAllocate, apis.Arg(2)),
		allocator("memalign", opAllocate, apis.Arg(2)),
		allocator("calloc", opAllocateArray, apis.Arg(1), apis.Arg(2)),
		{Symbol: "posix_memalign", Op: opAllocateOut, Values: []apis.Value{apis.Arg(3), apis.Out(1)}},
		{
			Symbol: "realloc", Op: opReallocate, When: apis.AtEntryAndReturn, Success: apis.ResultNonZero,
			Values: []apis.Value{apis.Arg(2), apis.Arg(1)},
		},
		{Symbol: "free", Op: opFree, When: apis.AtEntry, Values: []apis.Value{apis.Arg(1)}},
	},
	Types:         []events.Type{{ID: typeBlock, Name: "heap_block", API: "heap", Role: events.RoleStorage}},
	NewTranslator: func(apis.Process) apis.Translator { return translator{} },
}

func allocator(symbol string, op uint8, values ...apis.Value) apis.Hook {
	return apis.Hook{Symbol: symbol, Op: op, Success: apis.ResultNonZero, Values: values}
}

// translator reports no failures, which would pass for a device's.
type translator struct{}

func (translator) Translate(call *apis.Call, out *apis.Emitter) {
	v := call.Values
	switch op := call.Hook.Op; {
	case op == opFree:
		emit(out, events.OpRelease, v[0])
	case op == opReallocate && !call.Returned:
		emit(out, events.OpRelease, v[1])
	case call.Failed:
		// A null result for size 0 is no failure: the old block is gone.
		if op == opReallocate && v[0] != 0 {
			emit(out, events.OpUndoRelease, v[1])
		}
	case op == opAllocateArray:
		create(out, call.Result, v[0]*v[1])
	case op == opAllocateOut:
		create(out, v[1], v[0])
	default:
		create(out, call.Result, v[0])
	}
}

func emit(out *apis.Emitter, op events.Op, block uint64) {
	if block != 0 {
		out.Emit(op, typeBlock, block)
	}
}

func create(out *apis.Emitter, block, size uint64) {
	if block != 0 {
		event := out.Emit(events.OpCreate, typeBlock, block)
		event.Kind, event.Size = events.KindHeap, size
	}
}
