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
	case opEnqueue, opEnqueueMap:
		emitEvent(call, out)
	case opContext, opContextFromType:
		device := t.place(t.newContext(call)).device
		out.Emit(events.OpCreate, typeContext, call.Result).Device = device
	case opQueue:
		device := t.newQueue(call)
		emitChild(out, typeQueue, call.Result, typeContext, parent).Device = device
	case opProgram:
		emitChild(out, typeProgram, call.Result, typeContext, parent)
	case opSampler:
		emitChild(out, typeSampler, call.Result, typeContext, parent)
	case opUserEvent:
		emitChild(out, typeEvent, call.Result, typeContext, parent)
	case opKernel:
		t.emitKernel(call.Result, parent, out)
	case opCloneKernel:
		program, _ := t.programs.get(parent)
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

func emitEvent(call *apis.Call, out *apis.Emitter) {
	if event := call.Values[valueEvent]; event != 0 {
		emitChild(out, typeEvent, event, typeQueue, call.Values[valueQueue])
	}
}

func (t *translator) emitKernel(kernel, program uint64, out *apis.Emitter) {
	t.programs.put(kernel, program)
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
			t.emitKernel(kernel, program, out)
		}
	}
}

// handleFailure reports a lack of memory. Other errors of calls that allocate no
// storage are none of our business.
func (t *translator) handleFailure(call *apis.Call, out *apis.Emitter) {
	const valueMapError = 2
	status := call.Result
	var device events.DeviceID
	switch call.Hook.Op {
	case opEnqueue, opEnqueueSVMFree:
		device = t.queueDevice(call.Values[valueQueue])
	case opEnqueueMap:
		status, device = call.Values[valueMapError], t.queueDevice(call.Values[valueQueue])
	case opAllKernels:
	case opQueue, opProgram, opSampler, opUserEvent:
		status, device = call.Values[valueError], t.contextDevice(call.Values[valueParent])
	default:
		status = call.Values[valueError]
	}
	if code := Status(status); code.OutOfMemory() {
		out.Fail(device, 0, &events.Failure{Error: code.Error(), OutOfMemory: true})
	}
}
