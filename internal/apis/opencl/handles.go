package opencl

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

func (t *translator) handleCall(call *apis.Call, out *apis.Emitter) {
	if call.Failed {
		t.handleFailure(call, out)
		return
	}
	parent := call.Values[valueParent]
	switch call.Hook.Op {
	case opContext, opContextFromType:
		device := t.place(t.newContext(call)).device
		out.Emit(events.OpCreate, typeContext, call.Result).Device = device
	case opQueue:
		device := t.newQueue(call)
		t.backlog.newQueue(call.Result, isOutOfOrder(call))
		emitChild(out, typeQueue, call.Result, typeContext, parent).Device = device
	case opProgram:
		var handle uint64
		if call.Returned {
			handle = call.Result
		}
		emitChild(out, typeProgram, t.programNames.add(handle), typeContext, parent)
	case opSampler:
		emitChild(out, typeSampler, call.Result, typeContext, parent)
	case opUserEvent:
		t.backlog.byEvent.Delete(call.Result)
		emitChild(out, typeEvent, t.eventNames.add(call.Result), typeContext, parent)
	case opKernel:
		t.emitKernel(call.Result, t.programNames.use(parent, 0), out)
	case opCloneKernel:
		program, _ := t.programs.Get(parent)
		t.emitKernel(call.Result, program, out)
	case opAllKernels:
		t.allKernels(call, out)
	}
}

func emitChild(out *apis.Emitter, childType events.TypeID, child uint64, parentType events.TypeID, parent uint64) *events.Event {
	event := out.Emit(events.OpCreate, childType, child)
	event.Parent, event.ParentType = parent, parentType
	return event
}

// isOutOfOrder reads a new queue's properties: the bits themselves, or the first entry of a list.
func isOutOfOrder(call *apis.Call) bool {
	const valueBits, valueKey, queueProperties, outOfOrder = 4, 5, 0x1093, 1
	return call.Values[valueBits]&outOfOrder != 0 && (len(call.Values) == valueKey || call.Values[valueKey] == queueProperties)
}

func (t *translator) emitKernel(kernel, program uint64, out *apis.Emitter) {
	t.programs.Put(kernel, program)
	emitChild(out, typeKernel, kernel, typeProgram, program)
}

func (t *translator) allKernels(call *apis.Call, out *apis.Emitter) {
	const valueRoom, valueArray, valueCount = 1, 2, 3
	program, count := call.Values[valueParent], call.Values[valueRoom]
	if call.Read(valueCount) {
		t.counted.program, t.counted.kernels = program, call.Values[valueCount]
	}
	if call.Values[valueArray] == 0 {
		return
	}
	// The array may be longer than the list written to it.
	if t.counted.program == program {
		count = min(count, t.counted.kernels)
	}
	for _, kernel := range handlesIn(call, count, out) {
		if kernel != 0 {
			t.emitKernel(kernel, t.programNames.use(program, 0), out)
		}
	}
}

func (t *translator) handleFailure(call *apis.Call, out *apis.Emitter) {
	switch call.Hook.Op {
	case opAllKernels:
		t.commandFailed(Status(call.Result), 0, out)
	case opQueue, opProgram, opSampler, opUserEvent:
		t.commandFailed(Status(call.Values[valueError]), t.contextDevice(call.Values[valueParent]), out)
	default:
		t.commandFailed(Status(call.Values[valueError]), 0, out)
	}
}
