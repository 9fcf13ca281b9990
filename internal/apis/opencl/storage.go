package opencl

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
	"github.com/gpumemtop/gpumemtop/internal/apis/usm"
)

const (
	flagUseHostPointer   = 1 << 3
	flagAllocHostPointer = 1 << 4
)

func (t *translator) storageCall(call *apis.Call, out *apis.Emitter) {
	switch call.Hook.Op {
	case opBuffer:
		t.createMem(call, t.kindOf(call), call.Values[valueSize], out)
	case opSubBuffer:
		t.createSubBuffer(call, out)
	case opImage, opImage2D, opImage3D:
		t.createImage(call, out)
	case opPipe:
		const valuePacketSize, valuePackets = 4, 5
		t.createMem(call, events.KindDevice, call.Values[valuePacketSize]*call.Values[valuePackets], out)
	case opImport:
		t.createMem(call, events.KindImported, 0, out)
	case opSVMAlloc:
		t.allocateSVM(call, out)
	case opSVMFree:
		t.freeSVM(call.Values[0], out)
	case opUSMAlloc:
		t.allocateUSM(call, out)
	case opUSMFree:
		t.freeUSM(call, out)
	case opEnqueueSVMFree:
		t.enqueueSVMFree(call, out)
	}
}

// kindOf tells whether a new buffer or image has storage of its own.
func (t *translator) kindOf(call *apis.Call) events.Kind {
	if call.Hook.Blob.Kind != apis.NoBlob && importsMemory(call) {
		return events.KindImported
	}
	if call.Values[valueFlags]&flagUseHostPointer != 0 {
		if _, aliased := t.svm.containing(call.Values[valueHost]); aliased {
			return events.KindNone
		}
	}
	return events.KindDevice
}

// importsMemory looks for an external memory handle among a call's properties.
func importsMemory(call *apis.Call) bool {
	const deviceList, firstHandleType, lastHandleType = 0x2051, 0x2060, 0x2067
	isHandleType := func(key uint64) bool { return key >= firstHandleType && key <= lastHandleType }
	inDeviceList := false
	for list := call.Blob; len(list) >= 8; {
		word := binary.LittleEndian.Uint64(list)
		list = list[8:]
		switch {
		case inDeviceList:
			inDeviceList = word != 0
		case word == deviceList:
			inDeviceList = true
		case word == 0 || isHandleType(word):
			return word != 0
		default:
			list = list[min(8, len(list)):]
		}
	}
	return isHandleType(call.Values[len(call.Values)-1])
}

// createMem reports a new cl_mem in a context. It returns nil if the call failed.
func (t *translator) createMem(call *apis.Call, kind events.Kind, size uint64, out *apis.Emitter) *events.Event {
	if call.Failed {
		if kind == events.KindNone {
			size = 0 // a view asks for no memory
		}
		refused := request{context: call.Values[valueParent], kind: kind, size: size, status: Status(call.Values[valueError])}
		if op := call.Hook.Op; op != opPipe && op != opImport {
			refused.invalid = invalidFlags(call.Values[valueFlags], call.Values[valueHost])
			refused.pinned = call.Values[valueFlags]&(flagUseHostPointer|flagAllocHostPointer) != 0
		}
		t.refuse(refused, out)
		return nil
	}
	t.backlog.newBuffer(call.Result)
	event := t.emitStorage(call, typeMem, kind, size, out)
	event.Flags = call.Values[valueFlags]
	return event
}

func (t *translator) emitStorage(call *apis.Call, objectType events.TypeID, kind events.Kind, size uint64,
	out *apis.Emitter) *events.Event {
	context := t.context(call.Values[valueParent], call.Values[valueDispatch])
	place := t.place(context)
	if place.layering == undecided && !context.doubted {
		context.doubted = true
		out.Gap(events.GapUnknownLayering, "an OpenCL context may take its memory through another API, so that it counts twice")
	}
	event := emitChild(out, objectType, call.Result, typeContext, call.Values[valueParent])
	event.Kind, event.Size, event.Device = kind, size, place.device
	if place.layering == layered {
		event.Traits |= events.Layered
	}
	return event
}

func (t *translator) createSubBuffer(call *apis.Call, out *apis.Emitter) {
	const valueViewFlags, valueOrigin, valueLength = 2, 3, 4
	if call.Failed {
		t.refuse(request{status: Status(call.Values[valueError])}, out)
		return
	}
	t.backlog.born.Delete(call.Result) // its parent may be older than any command
	event := emitChild(out, typeMem, call.Result, typeMem, call.Values[valueParent])
	event.Flags, event.Offset, event.Size = call.Values[valueViewFlags], call.Values[valueOrigin], call.Values[valueLength]
}

func (t *translator) createImage(call *apis.Call, out *apis.Emitter) {
	image, viewed := imageOf(call)
	size, known := ImageBytes(image)
	kind := t.kindOf(call)
	if viewed != 0 {
		kind = events.KindNone
	}
	if !known && !call.Failed && kind == events.KindDevice {
		out.Gap(events.GapUnknownSize, fmt.Sprintf("an image of type %#x, channel order %#x and channel type %#x",
			image.Type, image.ChannelOrder, image.ChannelType))
	}
	if event := t.createMem(call, kind, size, out); event != nil {
		event.Detail = image
		if viewed != 0 {
			event.Parent, event.ParentType = viewed, typeMem
		}
	}
}

func (t *translator) allocateSVM(call *apis.Call, out *apis.Emitter) {
	const valueSVMSize = 1 // in place of the error, which clSVMAlloc lacks
	size := call.Values[valueSVMSize]
	if call.Failed {
		t.refuse(request{context: call.Values[valueParent], kind: events.KindManaged, size: size}, out)
		return
	}
	t.svm.add(svmBlock{start: call.Result, size: size})
	t.emitStorage(call, typeSVM, events.KindManaged, size, out).Flags = call.Values[valueFlags]
}

func (t *translator) allocateUSM(call *apis.Call, out *apis.Emitter) {
	asked := usm.RequestOf(call)
	if call.Failed {
		t.refuse(request{context: asked.Context, kind: asked.Kind, size: asked.Size, status: Status(asked.Status)}, out)
		return
	}
	t.svm.add(svmBlock{start: call.Result, size: asked.Size})
	owner := t.context(asked.Context, asked.Dispatch)
	t.learnMember(owner, asked.Device, false)
	event := t.emitStorage(call, typeUSM, asked.Kind, asked.Size, out)
	switch {
	case asked.Kind == events.KindHost:
		event.Device = 0
	case owner.several && asked.Device != 0:
		event.Device = t.locate(&context{dispatch: asked.Dispatch, device: asked.Device}).device
	}
}

func (t *translator) freeUSM(call *apis.Call, out *apis.Emitter) {
	if !call.Returned {
		t.svm.remove(call.Values[0])
	}
	refcount.ReleaseOnly(call, out, typeUSM)
}

func (t *translator) freeSVM(pointer uint64, out *apis.Emitter) svmBlock {
	if pointer != 0 {
		out.Emit(events.OpRelease, typeSVM, pointer)
	}
	return t.svm.remove(pointer)
}

// enqueueSVMFree frees as the call begins, since the runtime's own free passes no
// hook. With a callback the runtime frees nothing, and the callback's calls count.
func (t *translator) enqueueSVMFree(call *apis.Call, out *apis.Emitter) {
	const valueCount, valueArray, valueCallback = 2, 3, 4
	if !call.Returned {
		var freed []svmBlock
		if call.Values[valueCallback] == 0 && call.Values[valueArray] != 0 {
			for _, pointer := range handlesIn(call, call.Values[valueCount], out) {
				freed = append(freed, t.freeSVM(pointer, out))
			}
		}
		if call.Unfollowed {
			t.enqueued(call, nil, out)
		} else {
			t.freeing[call.Thread] = freed
		}
		return
	}
	freed := t.freeing[call.Thread]
	delete(t.freeing, call.Thread)
	if !call.Failed {
		t.enqueued(call, nil, out)
		return
	}
	for _, block := range slices.Backward(freed) {
		if block.start != 0 {
			t.svm.add(block)
			out.Emit(events.OpUndoRelease, typeSVM, block.start)
		}
	}
	t.commandFailed(Status(call.Result), t.queueDevice(call.Values[valueQueue]), out)
}
