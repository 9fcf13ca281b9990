// Package bfc sees inside the "best fit with coalescing" allocator, which JAX and
// TensorFlow have from XLA.
package bfc

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const poolName = "xla"

const typeChunk events.TypeID = 1

const (
	opTrace       uint8 = iota // allocator, size, length of the step's name, address
	opOutOfMemory              // allocator, size
)

// AddTraceMe is how the allocator tells its profiler of each chunk, under its lock. Unlike
// AllocateRaw it has the chunk's true size, and needs no return: AllocateRaw may wait
// for the program's other threads to free something.
const addTraceMe = "_ZN3tsl12BFCAllocator10AddTraceMeESt17basic_string_viewIcSt11char_traitsIcEEPKvll"

// AddTraceMe's steps differ in the length of their names.
const (
	stepAllocate = uint64(len("MemoryAllocation"))
	stepFree     = uint64(len("MemoryDeallocation"))
)

// API is the allocator in TensorFlow's library, which exports it, and in JAX's plugins, which do not.
var API = &apis.API{
	Name:      poolName,
	Signature: []string{addTraceMe, "GetPjrtApi"},
	Library:   apis.Library{Names: []string{"libtensorflow_framework", "xla_cuda_plugin", "xla_rocm_plugin"}},
	Frames: apis.Frames{
		Modules:   []string{"libtensorflow", "_pywrap_tensorflow", "xla_", "libjax"},
		Functions: []string{"tsl::", "xla::", "tensorflow::", "stream_executor::"},
		Packages:  []string{"jax", "jaxlib", "jax_plugins", "tensorflow"},
	},
	CallName: "XLA's allocator",
	Hooks: []apis.Hook{
		{
			Symbol: addTraceMe, Found: apis.InSymtab, Op: opTrace, When: apis.AtEntry, Deep: true,
			Values: []apis.Value{apis.Arg(1), apis.Arg(6), apis.Arg(2), apis.Arg(4)}, Blob: allocatorBlob,
			Stack: apis.WithStack, StackIf: apis.Condition{Arg: 2, Mask: ^uint64(0), Equal: stepAllocate}, SizeArg: 6,
		},
		outOfMemoryHook("_ZN3tsl12BFCAllocator13DumpMemoryLogEm"),
		outOfMemoryHook("_ZN3tsl12BFCAllocator13DumpMemoryLogEmNS_13AllocationEndE"),
	},
	Types:        []events.Type{{ID: typeChunk, Name: "xla_buffer", API: poolName, Role: events.RoleStorage, Deep: true, Pool: poolName}},
	NewFramework: newTranslator,
}

// outOfMemoryHook is on what the allocator calls when it gives up. A request that may
// fail, such as an autotuner's, does not come there.
func outOfMemoryHook(symbol string) apis.Hook {
	return apis.Hook{
		Symbol: symbol, Found: apis.InSymtab, Op: opOutOfMemory, When: apis.AtEntry,
		Values: []apis.Value{apis.Arg(1), apis.Arg(2)}, Blob: allocatorBlob, Stack: apis.WithStack, SizeArg: 2,
	}
}

var pool = apis.Pool{Name: poolName, Error: "RESOURCE_EXHAUSTED", Block: typeChunk}

// maxAllocators bounds those that are remembered. A process has a few for each device.
const maxAllocators = 1024

type allocator struct {
	onGPU   bool
	ordinal int
	device  events.DeviceID
}

type translator struct {
	process    apis.Process
	runtimes   apis.Runtimes
	allocators map[uint64]*allocator
}

func newTranslator(process apis.Process, runtimes apis.Runtimes) apis.Translator {
	return &translator{process: process, runtimes: runtimes, allocators: map[uint64]*allocator{}}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	from, size := t.allocatorOf(call), call.Values[1]
	switch {
	case from == nil || !from.onGPU:
	case call.Hook.Op == opOutOfMemory:
		pool.Refuse(t.process, t.deviceOf(from), size, out)
	case call.Values[2] == stepAllocate:
		chunk := out.Emit(events.OpCreate, typeChunk, call.Values[3])
		chunk.Kind, chunk.Size, chunk.Device = events.KindDevice, size, t.deviceOf(from)
	case call.Values[2] == stepFree:
		out.Emit(events.OpRelease, typeChunk, call.Values[3])
	}
}

// allocatorOf returns nil while an allocator's bytes could never be read.
func (t *translator) allocatorOf(call *apis.Call) *allocator {
	address := call.Values[0]
	known := t.allocators[address]
	if known == nil && len(call.Blob) > 0 && len(t.allocators) < maxAllocators {
		known = &allocator{}
		known.ordinal, known.onGPU = gpuOrdinal(address, call.Blob)
		t.allocators[address] = known
	}
	return known
}

func (t *translator) deviceOf(a *allocator) events.DeviceID {
	for _, api := range [...]string{"cuda", "hsa"} {
		if a.device == 0 {
			a.device = t.runtimes.Ordinal(api, a.ordinal)
		}
	}
	return a.device
}
