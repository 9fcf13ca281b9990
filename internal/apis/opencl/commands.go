package opencl

import (
	"encoding/binary"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// Every enqueue's values begin with these.
const (
	valueEvent = iota
	valueQueue
	valueWaitCount
	valueWaitList
	valueBlocking // of those that have the flag
)

// A map has these after valueBlocking, and an unmap the first two in its place.
const (
	valueMapped = valueBlocking + 1 + iota
	valueMapError

	valueUnmapped, valueUnmappedPointer = valueBlocking, valueBlocking + 1
)

// enqueue is for a function whose wait list and event are its last arguments. Even one that
// does not block can run callbacks and native kernels, on a runtime without threads.
func enqueue(name string, eventArg uint8) apis.Hook {
	return apis.Hook{
		Symbol: "clEnqueue" + name, Op: opEnqueue, Stack: apis.WithStack, Deep: true, Submits: true, CallsBack: true,
		Values: []apis.Value{apis.Out(eventArg), apis.Arg(1), apis.Arg32(eventArg - 2), apis.Arg(eventArg - 1)},
		Blob:   apis.Blob{Kind: apis.ArrayBlob, Count: valueWaitCount, Value: valueWaitList, Size: 8},
	}
}

func transfer(name string, blockingArg, eventArg uint8) apis.Hook {
	hook := enqueue(name, eventArg)
	hook.Op, hook.Values = opTransfer, append(hook.Values, apis.Arg32(blockingArg))
	return hook
}

// Maps and unmaps are always hooked, since a mapping may keep its buffer.
func mapper(name string, eventArg uint8) apis.Hook {
	hook := transfer(name, 3, eventArg)
	hook.Op, hook.Deep, hook.Success = opMap, false, apis.ResultNonZero
	hook.Values = append(hook.Values, apis.Arg(2), errorAt(eventArg+1))
	return hook
}

func commandHooks() []apis.Hook {
	unmap := enqueue("UnmapMemObject", 6)
	unmap.Op, unmap.Deep, unmap.When = opUnmap, false, apis.AtEntryAndReturn
	unmap.Values = append(unmap.Values, apis.Arg(2), apis.Arg(3))
	marker := enqueue("Marker", 2)
	marker.Values, marker.Blob = marker.Values[:valueWaitCount], apis.Blob{}
	waiter := func(symbol string, op uint8, values ...apis.Value) apis.Hook {
		return apis.Hook{Symbol: symbol, Op: op, When: apis.AtEntryAndReturn, Stack: apis.WithStack, Deep: true, CallsBack: true,
			Values: values}
	}
	waitForEvents := waiter("clWaitForEvents", opWaitForEvents, apis.Arg32(1), apis.Arg(2))
	waitForEvents.Blob = apis.Blob{Kind: apis.ArrayBlob, Count: 0, Value: 1, Size: 8}
	flush := waiter("clFlush", opFlush, apis.Arg(1))
	flush.When = apis.AtEntryAndFailure
	return []apis.Hook{
		transfer("ReadBuffer", 3, 9), transfer("WriteBuffer", 3, 9), enqueue("CopyBuffer", 9), enqueue("FillBuffer", 9),
		transfer("ReadBufferRect", 3, 14), transfer("WriteBufferRect", 3, 14), enqueue("CopyBufferRect", 13),
		transfer("ReadImage", 3, 11), transfer("WriteImage", 3, 11), enqueue("CopyImage", 9), enqueue("FillImage", 8),
		enqueue("CopyImageToBuffer", 9), enqueue("CopyBufferToImage", 9),
		mapper("MapBuffer", 9), mapper("MapImage", 11), unmap, enqueue("MigrateMemObjects", 7),
		enqueue("NDRangeKernel", 9), enqueue("Task", 5), enqueue("NativeKernel", 10),
		marker, enqueue("MarkerWithWaitList", 4), enqueue("BarrierWithWaitList", 4),
		transfer("SVMMemcpy", 2, 8), enqueue("SVMMemFill", 8), transfer("SVMMap", 2, 8), enqueue("SVMUnmap", 5),
		enqueue("SVMMigrateMem", 8),
		enqueue("AcquireGLObjects", 6), enqueue("ReleaseGLObjects", 6),
		enqueue("AcquireEGLObjectsKHR", 6), enqueue("ReleaseEGLObjectsKHR", 6),
		waiter("clFinish", opFinish, apis.Arg(1)), waitForEvents, flush,
	}
}

// wait is a call that a thread is blocked in.
type wait struct {
	commands []*command
	device   events.DeviceID
	// unfollowed says that its return will not be reported. The thread's next call stands in for that.
	unfollowed bool
}

func (t *translator) commandCall(call *apis.Call, out *apis.Emitter) {
	switch call.Hook.Op {
	case opFinish, opWaitForEvents:
		t.waitCall(call, out)
	case opFlush:
		if call.Failed {
			t.commandFailed(Status(call.Result), t.queueDevice(call.Values[0]), out)
		}
	case opMap:
		t.mapBuffer(call, out)
	case opUnmap:
		t.unmapBuffer(call, out)
	default:
		if call.Failed {
			t.commandFailed(Status(call.Result), t.queueDevice(call.Values[valueQueue]), out)
		} else {
			t.enqueued(call, blobHandles(call), out)
		}
	}
}

// enqueued takes a command that the runtime has accepted.
func (t *translator) enqueued(call *apis.Call, waitList []uint64, out *apis.Emitter) {
	if !call.Deep { // neither the event's release nor any wait would be seen
		return
	}
	waitList = t.eventKeys(waitList)
	event := call.Values[valueEvent]
	if event != 0 {
		if !call.Returned {
			event = 0 // so far it is the pointer through which the handle will come
		}
		event = t.eventNames.add(event)
		emitChild(out, typeEvent, event, typeQueue, call.Values[valueQueue])
	}
	made := t.backlog.enqueue(call.Values[valueQueue], event, waitList, out)
	if op := call.Hook.Op; op != opTransfer && op != opMap || call.Values[valueBlocking] == 0 {
		return
	}
	if call.Returned {
		t.backlog.finish([]*command{made}, out)
	} else {
		t.beginWait(call, wait{commands: []*command{made}})
	}
}

func (t *translator) eventKeys(handles []uint64) []uint64 {
	for i, handle := range handles {
		handles[i] = t.eventNames.use(handle, 0)
	}
	return handles
}

func (t *translator) waitCall(call *apis.Call, out *apis.Emitter) {
	switch {
	case call.Returned:
		ended := t.waits[call.Thread]
		delete(t.waits, call.Thread)
		if call.Failed {
			t.commandFailed(Status(call.Result), ended.device, out)
		} else {
			t.backlog.finish(ended.commands, out)
		}
	case call.Hook.Op == opFinish:
		t.beginWait(call, wait{commands: t.backlog.queued(call.Values[0]), device: t.queueDevice(call.Values[0])})
	default:
		awaited := wait{commands: t.backlog.commandsOf(t.eventKeys(blobHandles(call)))}
		if len(awaited.commands) > 0 {
			awaited.device = t.queueDevice(awaited.commands[0].line.queue)
		}
		t.beginWait(call, awaited)
	}
}

func (t *translator) beginWait(call *apis.Call, begun wait) {
	const maxWaits = 1 << 14 // threads that never came back
	if len(t.waits) >= maxWaits {
		clear(t.waits)
	}
	begun.unfollowed = call.Unfollowed
	t.waits[call.Thread] = begun
}

// endUnfollowedWait is for each call, and finds out that the thread's last one has returned.
func (t *translator) endUnfollowedWait(thread uint32, out *apis.Emitter) {
	if ended := t.waits[thread]; ended.unfollowed {
		delete(t.waits, thread)
		t.backlog.finish(ended.commands, out)
	}
}

// blobHandles decodes a call's array.
func blobHandles(call *apis.Call) []uint64 {
	handles := make([]uint64, len(call.Blob)/8)
	for i := range handles {
		handles[i] = binary.LittleEndian.Uint64(call.Blob[8*i:])
	}
	return handles
}
