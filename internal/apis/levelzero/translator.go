package levelzero

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
	"github.com/gpumemtop/gpumemtop/internal/apis/recent"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
)

const (
	errorHostMemory      = 0x70000002
	errorDeviceMemory    = 0x70000003
	errorUnsupportedSize = 0x78000009

	physicalOnHost = 2
)

var errorNames = map[uint32]string{
	0x70000001: "DEVICE_LOST", errorHostMemory: "OUT_OF_HOST_MEMORY", errorDeviceMemory: "OUT_OF_DEVICE_MEMORY",
	0x78000001: "UNINITIALIZED", 0x78000003: "UNSUPPORTED_FEATURE", 0x78000004: "INVALID_ARGUMENT",
	0x78000005: "INVALID_NULL_HANDLE", 0x78000007: "INVALID_NULL_POINTER", 0x78000008: "INVALID_SIZE",
	errorUnsupportedSize: "UNSUPPORTED_SIZE", 0x7800000a: "UNSUPPORTED_ALIGNMENT", 0x7800000c: "INVALID_ENUMERATION",
	0x7ffffffe: "UNKNOWN",
}

type translator struct {
	devices
	counted *refcount.Table
	// owners numbers the contexts. A handle would not do: it can be handed out again
	// before the destruction of its last context has returned.
	owners     recent.Map[uint64]
	lastOwner  uint64
	destroying perthread.State[uint64]
}

func newTranslator(process apis.Process) apis.Translator {
	return &translator{devices: devices{process: process}, counted: refcount.New(typePhysical, typeMapping)}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	switch v := call.Values; call.Hook.Op {
	case opAllocateDevice:
		t.allocate(call, events.KindDevice, out)
	case opAllocateShared:
		t.allocate(call, events.KindManaged, out)
	case opAllocateHost:
		t.allocate(call, events.KindHost, out)
	case opPhysicalCreate:
		if v[valueFlags]&physicalOnHost != 0 {
			t.allocate(call, events.KindHost, out)
		} else {
			t.allocate(call, events.KindDevice, out)
		}
	case opFree:
		refcount.ReleaseOnly(call, out, typePointer)
	case opPhysicalDestroy:
		t.counted.Release(call, out, typePhysical)
	case opMap:
		const valuePhysical, valueOffset = 3, 4
		if succeeded(call, out) {
			t.counted.Map(out, v[valueMade], v[valueSize], v[valueOffset], v[valuePhysical], t.ownerOf(v[valueContext]))
		}
	case opUnmap:
		t.counted.Unmap(call, out)
	case opIPCOpen:
		if !succeeded(call, out) {
			return
		}
		if event := t.counted.Open(out, typeIPC, v[valueMade], t.ownerOf(v[valueContext])); event != nil {
			event.Kind = events.KindImported
		}
	case opIPCClose:
		t.counted.Release(call, out, typeIPC)
	case opContextCreate:
		if succeeded(call, out) {
			t.owners.Delete(v[valueMade])
			out.Emit(events.OpCreate, typeContext, v[valueMade]).Owner = t.ownerOf(v[valueMade])
		}
	case opContextDestroy:
		if owner := t.destroying.Of(call.Thread); !call.Returned {
			*owner = t.ownerOf(v[0])
		} else if !call.Failed && *owner != 0 {
			t.counted.DropOwned(out, *owner)
		}
	default:
		t.learn(call)
	}
}

// ownerOf returns what ends with a context, which may be older than the trace.
func (t *translator) ownerOf(context uint64) uint64 {
	owner, known := t.owners.Get(context)
	if !known {
		t.lastOwner++
		owner = t.lastOwner
		t.owners.Put(context, owner)
	}
	return owner
}

// succeeded is for calls that ask for no storage.
func succeeded(call *apis.Call, out *apis.Emitter) bool {
	if call.Failed {
		out.Fail(0, 0, failure(call.Result, events.KindNone, 0, 0))
	}
	return !call.Failed && call.Values[valueMade] != 0
}

func (t *translator) allocate(call *apis.Call, kind events.Kind, out *apis.Emitter) {
	v := call.Values
	if v[valueImported] != 0 {
		kind = events.KindImported
	}
	var id events.DeviceID
	var limit uint64
	if kind == events.KindDevice || kind == events.KindManaged {
		id, limit = t.identify(v[valueDevice])
	}
	switch {
	case call.Failed:
		out.Fail(id, v[valueSize], failure(call.Result, kind, v[valueSize], limit))
		return
	case !call.Read(valueMade) || !call.Read(valueSize):
		out.Gap(events.GapUnknownSize, "the result of "+call.Hook.Symbol+" could not be read")
		return
	}
	var event *events.Event
	owner := t.ownerOf(v[valueContext])
	if call.Hook.Op == opPhysicalCreate {
		event = t.counted.Create(out, typePhysical, v[valueMade], owner)
	} else {
		event = out.Emit(events.OpCreate, typePointer, v[valueMade])
	}
	event.Kind, event.Size, event.Device, event.Owner = kind, v[valueSize], id, owner
}

func failure(result uint64, kind events.Kind, size, limit uint64) *events.Failure {
	status := uint32(result)
	name, known := errorNames[status]
	if !known {
		name = fmt.Sprintf("%#x", status)
	}
	name = "ZE_RESULT_ERROR_" + name
	switch {
	case status == errorUnsupportedSize && apis.TooLarge(size, limit):
		return &events.Failure{Error: name, TooLarge: true, Limit: limit}
	case status == errorHostMemory:
		return apis.Lack(name, events.KindHost, size, 0)
	case status == errorDeviceMemory: // a program can ask for the limit to be relaxed
		return apis.Lack(name, kind, size, 0)
	}
	return &events.Failure{Error: name}
}
