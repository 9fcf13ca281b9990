package opencl

import (
	"encoding/binary"
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// translator leaves reference counts to the ledger. It remembers only what later
// calls do not repeat.
type translator struct {
	topology
	svm      svmBlocks
	freeing  map[uint32][]svmBlock // by thread: what its running clEnqueueSVMFree freed
	programs recent[uint64]        // of kernels, for their clones
	// counted is the last program whose number of kernels was asked for.
	counted  struct{ program, kernels uint64 }
	unhooked map[string]bool
}

func newTranslator(process apis.Process) apis.Translator {
	return &translator{topology: topology{process: process}, freeing: map[uint32][]svmBlock{}, unhooked: map[string]bool{}}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	op := call.Hook.Op
	switch {
	case op >= opRelease:
		release(call, events.TypeID(op-opRelease), out)
	case op >= opRetain:
		if !call.Failed {
			out.Emit(events.OpRetain, events.TypeID(op-opRetain), call.Values[0])
		}
	case op <= opEnqueueSVMFree:
		t.storageCall(call, out)
	case op <= opEnqueueMap:
		t.handleCall(call, out)
	case !call.Failed:
		t.query(call, out)
	}
}

func release(call *apis.Call, objectType events.TypeID, out *apis.Emitter) {
	if !call.Returned {
		out.Emit(events.OpRelease, objectType, call.Values[0])
	} else if call.Failed {
		out.Emit(events.OpUndoRelease, objectType, call.Values[0])
	}
}

func (t *translator) query(call *apis.Call, out *apis.Emitter) {
	switch call.Hook.Op {
	case opDeviceIDs:
		t.learnDeviceIDs(call)
	case opDeviceInfo:
		t.learnDeviceInfo(call)
	case opContextInfo:
		t.learnContextDevices(call)
	case opResolve:
		if name := string(call.Blob); unhookedAllocators[name] && !t.unhooked[name] {
			t.unhooked[name] = true
			out.Gap(events.GapUnhookedAPI, name)
		}
	}
}

// unhookedAllocators are reached through their vendor's own address, past the loader.
var unhookedAllocators = map[string]bool{
	"clDeviceMemAllocINTEL": true, "clSharedMemAllocINTEL": true, "clHostMemAllocINTEL": true,
	"clCreateBufferWithPropertiesINTEL": true, "clCreateImageWithPropertiesINTEL": true,
	"clCreateFromVA_APIMediaSurfaceINTEL": true, "clSVMAllocWithPropertiesKHR": true,
	"clSVMAllocARM": true, "clImportMemoryARM": true, "clCreateBufferNV": true,
}

// handlesIn returns the first count handles of a call's array. It marks a gap if
// the probes could not copy them all.
func handlesIn(call *apis.Call, count uint64, out *apis.Emitter) []uint64 {
	handles := make([]uint64, min(count, uint64(len(call.Blob)/8)))
	for i := range handles {
		handles[i] = binary.LittleEndian.Uint64(call.Blob[8*i:])
	}
	if uint64(len(handles)) < count {
		out.Gap(events.GapTableFull, fmt.Sprintf("%d of the %d objects in one %s were seen", len(handles), count, call.Hook.Symbol))
	}
	return handles
}
