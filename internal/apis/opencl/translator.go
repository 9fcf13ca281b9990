package opencl

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
	"github.com/gpumemtop/gpumemtop/internal/apis/recent"
)

// translator leaves reference counts to the ledger. It remembers only what later
// calls do not repeat.
type translator struct {
	topology
	svm      svmBlocks
	freeing  map[uint32][]svmBlock // by thread: what its running clEnqueueSVMFree freed
	programs recent.Map[uint64]    // of kernels, for their clones
	// counted is the last program whose number of kernels was asked for.
	counted struct{ program, kernels uint64 }

	eventNames, programNames names

	backlog   backlog
	waits     map[uint32]wait       // by thread
	mappings  recent.Map[[]mapping] // by buffer
	mapped    uint64                // mappings so far
	unmapping perthread.State[unmapped]
	// faulted says that a command has failed with an error that some runtimes then give for every call.
	faulted bool
}

func newTranslator(process apis.Process) apis.Translator {
	return &translator{topology: topology{process: process}, freeing: map[uint32][]svmBlock{}, waits: map[uint32]wait{}}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	if len(t.waits) > 0 {
		t.endUnfollowedWait(call.Thread, out)
	}
	op := call.Hook.Op
	switch {
	case op >= opRelease:
		t.release(call, events.TypeID(op-opRelease), out)
	case op >= opRetain:
		if !call.Failed {
			objectType := events.TypeID(op - opRetain)
			out.Emit(events.OpRetain, objectType, t.keyOf(objectType, call.Values[0], 1))
		}
	case op <= opEnqueueSVMFree:
		t.storageCall(call, out)
	case op <= opUserEvent:
		t.handleCall(call, out)
	case op <= opFlush:
		t.commandCall(call, out)
	case !call.Failed:
		t.query(call)
	}
}

func (t *translator) release(call *apis.Call, objectType events.TypeID, out *apis.Emitter) {
	if !call.Returned {
		if event := out.Emit(events.OpRelease, objectType, t.keyOf(objectType, call.Values[0], -1)); objectType == typeMem {
			t.backlog.mark(event)
		}
	} else if call.Failed {
		out.Emit(events.OpUndoRelease, objectType, call.Values[0])
	}
}

// keyOf returns what the ledger calls an object whose references change by some number.
func (t *translator) keyOf(objectType events.TypeID, handle uint64, change int) uint64 {
	switch objectType {
	case typeEvent:
		return t.eventNames.use(handle, change)
	case typeProgram:
		return t.programNames.use(handle, change)
	}
	return handle
}

func (t *translator) query(call *apis.Call) {
	switch call.Hook.Op {
	case opDeviceIDs:
		t.learnDeviceIDs(call)
	case opDeviceInfo:
		t.learnDeviceInfo(call)
	case opContextInfo:
		t.learnContextDevices(call)
	}
}

// handlesIn returns the first count handles of a call's array. It marks a gap if
// the probes could not copy them all.
func handlesIn(call *apis.Call, count uint64, out *apis.Emitter) []uint64 {
	handles := blobHandles(call)
	handles = handles[:min(count, uint64(len(handles)))]
	if uint64(len(handles)) < count {
		out.Gap(events.GapTableFull, fmt.Sprintf("%d of the %d objects in one %s were seen", len(handles), count, call.Hook.Symbol))
	}
	return handles
}
