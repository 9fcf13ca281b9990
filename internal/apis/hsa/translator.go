package hsa

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
)

// owner owns every object: all end together, at the last shut-down.
const owner = 1

type translator struct {
	process  apis.Process
	topology *topology
	counted  *refcount.Table
	// users counts the hsa_init calls that no hsa_shut_down has matched.
	users int
}

func newTranslator(process apis.Process) apis.Translator {
	return &translator{process: process, topology: newTopology(process), counted: refcount.New(typeVirtual, typeMapping)}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	switch op := call.Hook.Op; op {
	case opInit, opShutDown:
		if !call.Failed {
			t.countUser(op == opInit, out)
		}
	case opAgentInfo, opIteratePools, opPoolInfo:
		t.topology.learn(call)
	case opAllocate, opVirtualCreate:
		t.allocate(call, out)
	case opFree:
		refcount.ReleaseOnly(call, out, typeMemory)
	case opVirtualImport, opVirtualRetain, opVirtualRelease, opMap, opUnmap:
		t.translateVirtual(call, out)
	case opLock:
		t.open(call, out, typeLock, events.KindHost)
	case opUnlock:
		t.counted.Release(call, out, typeLock)
	case opIPCAttach:
		t.open(call, out, typeIPC, events.KindImported)
	case opIPCDetach:
		t.counted.Release(call, out, typeIPC)
	case opInteropMap:
		t.open(call, out, typeInterop, events.KindImported)
	case opInteropUnmap:
		t.counted.Release(call, out, typeInterop)
	case opSharedVirtualMemory:
		if !call.Failed {
			out.Gap(events.GapUnhookedAPI, "ordinary memory that the kernel moves to the GPU (HMM), as hipMallocManaged may use")
		}
	default:
		t.translateHandle(call, out)
	}
}

func (t *translator) countUser(joins bool, out *apis.Emitter) {
	if joins {
		t.users++
		return
	}
	if t.users = max(t.users-1, 0); t.users == 0 {
		t.counted.DropOwned(out, owner)
		// The next round may give the same handles to other agents and pools.
		t.topology = newTopology(t.process)
	}
}

// succeeded reports whether a call made the object in Values[0]. If it did not, or
// if the object's handle could not be read, the stream is told.
func (t *translator) succeeded(call *apis.Call, out *apis.Emitter, at place, size uint64) bool {
	if call.Failed {
		out.Fail(at.device, size, failure(call.Result, at, size))
		return false
	}
	if !call.Read(0) && size > 0 {
		out.Gap(events.GapUnknownSize, "the result of "+call.Hook.Symbol+" could not be read")
	}
	// The runtime is up, so after a late start someone unseen has initialised it.
	t.users = max(t.users, 1)
	return call.Values[0] != 0
}

func (t *translator) allocate(call *apis.Call, out *apis.Emitter) {
	handle, size := call.Values[0], call.Values[1]
	at := t.topology.placeOf(call.Values[2], call.Values[3:])
	if !t.succeeded(call, out, at, size) {
		return
	}
	var event *events.Event
	if call.Hook.Op == opVirtualCreate {
		event = t.counted.Create(out, typeVirtual, handle, owner)
	} else {
		event = out.Emit(events.OpCreate, typeMemory, handle)
	}
	event.Kind, event.Size, event.Device, event.Owner = at.kind, size, at.device, owner
}

// open handles a call that takes hold of Values[1] bytes at Values[0], perhaps not
// for the first time.
func (t *translator) open(call *apis.Call, out *apis.Emitter, objectType events.TypeID, kind events.Kind) {
	size := call.Values[1]
	if call.Failed && call.Hook.Op == opInteropMap {
		size = 0 // it is a result
	}
	if !t.succeeded(call, out, place{kind: kind}, size) {
		return
	}
	if event := t.counted.Open(out, objectType, call.Values[0], owner); event != nil {
		event.Kind, event.Size = kind, size
	}
}

func (t *translator) translateVirtual(call *apis.Call, out *apis.Emitter) {
	switch v := call.Values; call.Hook.Op {
	case opVirtualImport:
		if t.succeeded(call, out, place{}, 0) {
			t.counted.Import(out, v[0], owner)
		}
	case opVirtualRetain:
		if !call.Failed {
			t.counted.Retain(out, typeVirtual, v[0])
		}
	case opVirtualRelease:
		t.counted.Release(call, out, typeVirtual)
	case opMap:
		if t.succeeded(call, out, place{}, v[1]) {
			t.counted.Map(out, v[0], v[1], v[2], v[3], owner)
		}
	case opUnmap:
		t.counted.Unmap(call, out)
	}
}

func (t *translator) translateHandle(call *apis.Call, out *apis.Emitter) {
	switch handle := call.Values[0]; call.Hook.Op {
	case opSignalCreate:
		if t.succeeded(call, out, place{}, 0) {
			t.counted.Create(out, typeSignal, handle, owner)
		}
	case opSignalAttach:
		if t.succeeded(call, out, place{}, 0) {
			t.counted.Open(out, typeSignal, handle, owner)
		}
	case opSignalDestroy:
		t.counted.Release(call, out, typeSignal)
	case opQueueCreate:
		var at place
		if onAgent := len(call.Values) > 1; onAgent {
			at.device = t.topology.deviceOf(t.topology.agents[call.Values[1]])
		}
		if t.succeeded(call, out, at, 0) {
			event := out.Emit(events.OpCreate, typeQueue, handle)
			event.Device, event.Owner = at.device, owner
		}
	case opQueuesCreate:
		t.createQueues(call, out)
	case opQueueDestroy:
		refcount.ReleaseOnly(call, out, typeQueue)
	}
}

// createQueues also takes a call that failed, which may have made some of its queues.
func (t *translator) createQueues(call *apis.Call, out *apis.Emitter) {
	device, count, queues := t.topology.deviceOf(t.topology.agents[call.Values[0]]), call.Values[1], call.Values[2:]
	if call.Failed {
		out.Fail(device, 0, failure(call.Result, place{}, 0))
	}
	if count > uint64(len(queues)) {
		out.Gap(events.GapTableFull, "not all queues of one "+call.Hook.Symbol+" were seen")
	}
	for _, queue := range queues[:min(count, uint64(len(queues)))] {
		if queue != 0 {
			event := out.Emit(events.OpCreate, typeQueue, queue)
			event.Device, event.Owner = device, owner
		}
	}
}

// Ordinal implements apis.Numberer.
func (t *translator) Ordinal(int) events.DeviceID { return t.topology.loneGPU() }
