// Package cupy sees inside CuPy's memory pool. Its methods are compiled from Cython and
// can run any Python code, so only their entries are hooked. The only structure that is
// read is BaseMemory, which CuPy declares for other extensions to build on.
package cupy

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
)

const poolName = "cupy"

const typeBlock events.TypeID = 1

// The pool fills in a PooledMemory for each block, and at once wraps it in a
// MemoryPointer, as it is done for memory of any other origin too.
const (
	opPooled  uint8 = iota // the PooledMemory, still empty
	opPointer              // any BaseMemory, its address, its size, its device
	opFree                 // the address, or 0 if it was freed before
)

// The fields of BaseMemory, after Python's own header.
const (
	addressField = 16
	sizeField    = 24
	deviceField  = 32
)

// API is the module cupy.cuda.memory. Where it is stripped, the pool stays closed to us.
var API = &apis.API{
	Name:      poolName,
	Signature: []string{"PyInit_memory"},
	Frames:    apis.Frames{Packages: []string{"cupy", "cupyx", "cupy_backends"}},
	Hooks: []apis.Hook{
		hook(static("f", "12PooledMemory__init", object("PooledMemory")+object("_Chunk")+"P7_object"), opPooled, apis.NoStack, apis.Arg(1)),
		hook(static("f", "13MemoryPointer__init", object("MemoryPointer")+object("BaseMemory")+"l"), opPointer, apis.WithStack,
			apis.Arg(2), apis.EntryField(2, addressField, 8), apis.EntryField(2, sizeField, 8), apis.EntryField(2, deviceField, 4)),
		freeHook(static("tp_dealloc", "PooledMemory", "P7_object")),
		freeHook(static("pw", "12PooledMemory_3free", "P7_objectPKS0_lS0_")),
	},
	Types:        []events.Type{{ID: typeBlock, Name: "cupy_array", API: poolName, Role: events.RoleStorage, Deep: true, Pool: poolName}},
	NewFramework: newTranslator,
}

func hook(symbol string, op uint8, stack apis.StackPolicy, values ...apis.Value) apis.Hook {
	return apis.Hook{Symbol: symbol, Found: apis.InSymtab, Op: op, When: apis.AtEntry, Deep: true, Stack: stack, Values: values}
}

func freeHook(symbol string) apis.Hook {
	return hook(symbol, opFree, apis.ReleaseStack, apis.EntryField(1, addressField, 8))
}

// static returns the C++ symbol of a function that Cython makes for the module.
func static(role, name, parameters string) string { return "_ZL" + cython(role, name) + parameters }

// object returns how a symbol spells a parameter of one of the module's classes.
func object(class string) string { return "P" + cython("obj", class) }

func cython(role, name string) string {
	identifier := "__pyx_" + role + "_4cupy_4cuda_6memory_" + name
	return fmt.Sprint(len(identifier), identifier)
}

type translator struct {
	runtimes apis.Runtimes
	// unwrapped is each thread's latest PooledMemory, until its MemoryPointer comes.
	unwrapped perthread.State[uint64]
}

func newTranslator(_ apis.Process, runtimes apis.Runtimes) apis.Translator {
	return &translator{runtimes: runtimes}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	v, unwrapped := call.Values, t.unwrapped.Of(call.Thread)
	switch op := call.Hook.Op; {
	case op == opPooled:
		if *unwrapped != 0 {
			out.Gap(events.GapUnknownSize, "a block of CuPy's pool was made in a way that is not known")
		}
		*unwrapped = v[0]
	case op == opPointer && v[0] == *unwrapped && v[1] != 0:
		*unwrapped = 0
		block := out.Emit(events.OpCreate, typeBlock, v[1])
		block.Kind, block.Size, block.Device = events.KindDevice, v[2], t.device(int(int32(v[3])))
	case op == opFree && v[0] != 0:
		out.Emit(events.OpRelease, typeBlock, v[0])
	}
}

func (t *translator) device(ordinal int) events.DeviceID {
	if device := t.runtimes.Ordinal("cuda", ordinal); device != 0 {
		return device
	}
	return t.runtimes.Ordinal("hsa", ordinal)
}
