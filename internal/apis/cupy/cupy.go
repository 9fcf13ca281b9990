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
	opGrow                 // the size that the pool is about to ask the runtime for
	opOutOfMemory
)

// The fields of BaseMemory, after Python's own header.
const (
	addressField = 16
	sizeField    = 24
	deviceField  = 32
)

// methodParameters are those of every method that Python can call.
const methodParameters = "P7_objectPKS0_lS0_"

var pool = apis.Pool{Name: poolName, Error: "cupy.cuda.memory.OutOfMemoryError", Block: typeBlock}

// API is the module cupy.cuda.memory. Where it is stripped, the pool stays closed to us.
var API = &apis.API{
	Name:      poolName,
	Signature: []string{"PyInit_memory"},
	Frames:    apis.Frames{Packages: []string{"cupy", "cupyx", "cupy_backends"}},
	CallName:  "CuPy's allocator",
	Hooks: []apis.Hook{
		hook(static("f", "12PooledMemory__init", object("PooledMemory")+object("_Chunk")+"P7_object"), opPooled, apis.NoStack, apis.Arg(1)),
		hook(static("f", "13MemoryPointer__init", object("MemoryPointer")+object("BaseMemory")+"l"), opPointer, apis.WithStack,
			apis.Arg(2), apis.EntryField(2, addressField, 8), apis.EntryField(2, sizeField, 8), apis.EntryField(2, deviceField, 4)),
		freeHook(static("tp_dealloc", "PooledMemory", "P7_object")),
		freeHook(static("pw", "12PooledMemory_3free", methodParameters)),
		always(hook(static("f", "22SingleDeviceMemoryPool__try_malloc", object("SingleDeviceMemoryPool")+"m"), opGrow, apis.NoStack, apis.Arg(2))),
		always(hook(static("pw", "16OutOfMemoryError_1__init__", methodParameters), opOutOfMemory, apis.WithStack)),
	},
	Types:        []events.Type{{ID: typeBlock, Name: "cupy_array", API: poolName, Role: events.RoleStorage, Deep: true, Pool: poolName}},
	NewFramework: newTranslator,
}

func hook(symbol string, op uint8, stack apis.StackPolicy, values ...apis.Value) apis.Hook {
	return apis.Hook{Symbol: symbol, Found: apis.InSymtab, Op: op, When: apis.AtEntry, Deep: true, Stack: stack, Values: values}
}

func always(hook apis.Hook) apis.Hook {
	hook.Deep = false
	return hook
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
	process  apis.Process
	runtimes apis.Runtimes
	threads  perthread.State[thread]
}

type thread struct {
	// unwrapped is the latest PooledMemory, until its MemoryPointer comes.
	unwrapped uint64
	// asked is the size of the pool's latest request, and grants the thread's count before it.
	asked, grants uint64
}

func newTranslator(process apis.Process, runtimes apis.Runtimes) apis.Translator {
	return &translator{process: process, runtimes: runtimes}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	v, last := call.Values, t.threads.Of(call.Thread)
	switch op := call.Hook.Op; {
	case op == opPooled:
		if last.unwrapped != 0 {
			out.Gap(events.GapUnknownSize, "a block of CuPy's pool was made in a way that is not known")
		}
		last.unwrapped = v[0]
	case op == opPointer && v[0] == last.unwrapped && v[1] != 0:
		last.unwrapped = 0
		block := out.Emit(events.OpCreate, typeBlock, v[1])
		block.Kind, block.Size, block.Device = events.KindDevice, v[2], t.device(int(int32(v[3])))
	case op == opFree && v[0] != 0:
		out.Emit(events.OpRelease, typeBlock, v[0])
	case op == opGrow:
		last.asked, last.grants = v[0], t.runtimes.Grants(call.Thread)
	case op == opOutOfMemory && last.asked != 0 && last.grants == t.runtimes.Grants(call.Thread):
		// Any other such error is not the pool's: it may be a worker's, being unpickled.
		_, device := t.runtimes.LastStorage(call.Thread)
		pool.Refuse(t.process, device, last.asked, out)
		last.asked = 0
	}
}

func (t *translator) device(ordinal int) events.DeviceID {
	if device := t.runtimes.Ordinal("cuda", ordinal); device != 0 {
		return device
	}
	return t.runtimes.Ordinal("hsa", ordinal)
}
