package cuda

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
)

// The default streams, which belong to the current context.
const (
	legacyStream    = 1
	perThreadStream = 2
)

// ownedHandleCreator handles a function that makes a handle in the current context.
func ownedHandleCreator(objectType events.TypeID) handler {
	return func(t *translator, call *apis.Call, out *apis.Emitter) {
		t.allocate(call, out, objectType, events.KindNone, 0)
	}
}

// freeHandleCreator handles a function that makes a handle of no context or device.
func freeHandleCreator(objectType events.TypeID) handler {
	return func(_ *translator, call *apis.Call, out *apis.Emitter) {
		if succeeded(call, out, 0, 0) {
			out.Emit(events.OpCreate, objectType, call.Values[0])
		}
	}
}

func (t *translator) noteFailure(call *apis.Call, out *apis.Emitter) {
	if call.Failed {
		out.Fail(t.devices.identify(t.current(call.Thread).device), 0, failure(call.Result))
	}
}

func (t *translator) createStream(call *apis.Call, out *apis.Emitter) {
	c := t.current(call.Thread)
	if inGreenContext := len(call.Values) > 1; inGreenContext {
		if c = t.contexts[call.Values[1]]; c == nil {
			c = t.unseen
		}
	}
	device := t.devices.identify(c.device)
	if !succeeded(call, out, device, 0) {
		return
	}
	remember(t.streams, call.Values[0], c)
	owner := t.ownerOf(c, out)
	event := out.Emit(events.OpCreate, typeStream, call.Values[0])
	event.Device, event.Owner = device, owner
}

func (t *translator) destroyStream(call *apis.Call, out *apis.Emitter) {
	if !call.Returned {
		delete(t.streams, call.Values[0])
	}
	refcount.ReleaseOnly(call, out, typeStream)
}

// deviceOfStream need not be that of the current context, if the process uses several.
func (t *translator) deviceOfStream(stream uint64, thread uint32) ordinal {
	if c := t.streams[stream]; c != nil {
		return c.device
	}
	if stream > perThreadStream && t.severalUsed {
		return unknownOrdinal
	}
	return t.current(thread).device
}
