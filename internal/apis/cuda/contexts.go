package cuda

import (
	"maps"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
)

// maxContextDepth bounds a thread's stack of contexts; the oldest are forgotten.
const maxContextDepth = 64

type context struct {
	handle     uint64 // 0 unless a call has made or retained it
	device     ordinal
	references int
	// owner is shared by all that ends with the context. It is 0 while the context
	// owns nothing, and new after each reset.
	owner uint64
}

type thread struct {
	// stack holds handles, since the runtime makes a primary context current before
	// the call that tells whose it is.
	stack []uint64
	// What a call is destroying. By its return, the handle may name something new.
	ending     *context
	endingPool place
}

func (th *thread) top() uint64 {
	if len(th.stack) == 0 {
		return 0
	}
	return th.stack[len(th.stack)-1]
}

func (th *thread) push(handle uint64) {
	if len(th.stack) == maxContextDepth {
		th.stack = append(th.stack[:0], th.stack[1:]...)
	}
	th.stack = append(th.stack, handle)
}

func (th *thread) pop() { th.stack = th.stack[:max(len(th.stack)-1, 0)] }

func (t *translator) setCurrent(call *apis.Call, _ *apis.Emitter) {
	th := t.threads.Of(call.Thread)
	th.pop()
	if call.Values[0] != 0 {
		th.push(call.Values[0])
	}
}

func (t *translator) pushCurrent(call *apis.Call, _ *apis.Emitter) {
	t.threads.Of(call.Thread).push(call.Values[0])
}

func (t *translator) popCurrent(call *apis.Call, _ *apis.Emitter) { t.threads.Of(call.Thread).pop() }

// current returns a thread's current context, which may be of an unknown device.
func (t *translator) current(thread uint32) *context {
	handle := t.threads.Of(thread).top()
	if c := t.contexts[handle]; c != nil {
		return c
	}
	if handle == 0 || len(t.contexts) >= maxHandles {
		return t.unseen
	}
	c := &context{device: unknownOrdinal}
	t.contexts[handle] = c
	return c
}

// ownerOf returns the owner for a context's objects. A context joins the stream
// with its first use, which for a primary one may also follow a reset.
func (t *translator) ownerOf(c *context, out *apis.Emitter) uint64 {
	if c.owner != 0 {
		return c.owner
	}
	t.owners++
	c.owner = t.owners
	if c.handle != 0 {
		device := t.devices.identify(c.device)
		event := out.Emit(events.OpCreate, typeContext, c.handle)
		event.Device, event.Owner = device, c.owner
	}
	return c.owner
}

func (t *translator) clear(c *context, out *apis.Emitter) {
	if c.owner != 0 {
		t.counted.DropOwned(out, c.owner)
		c.owner = 0
	}
	maps.DeleteFunc(t.streams, func(_ uint64, owner *context) bool { return owner == c })
}

// clearUnidentified follows the end of a context that may be any of those whose
// making was not seen. Freeing what they own keeps the figures a lower bound.
func (t *translator) clearUnidentified(out *apis.Emitter, contexts ...*context) {
	for _, c := range append(contexts, t.unseen) {
		if c.owner != 0 && !t.process.Late() {
			out.Gap(events.GapUnknownOwner, "a CUDA context ended, and some memory's context was not known")
		}
		t.clear(c, out)
	}
}

func (t *translator) unidentified() (found []*context) {
	for _, c := range t.contexts {
		if c.device == unknownOrdinal {
			found = append(found, c)
		}
	}
	return found
}

func (t *translator) noteUse(device ordinal) {
	t.severalUsed = t.severalUsed || t.usedDevice != unknownOrdinal && t.usedDevice != device
	t.usedDevice = device
}

func (t *translator) createContext(call *apis.Call, out *apis.Emitter) {
	c := &context{handle: call.Values[0], device: ordinal(call.Values[1]), references: 1}
	if !succeeded(call, out, t.devices.identify(c.device), 0) {
		return
	}
	remember(t.contexts, c.handle, c)
	t.threads.Of(call.Thread).push(c.handle)
	t.noteUse(c.device)
	t.ownerOf(c, out)
}

func (t *translator) attachContext(call *apis.Call, _ *apis.Emitter) {
	if c := t.contexts[call.Values[0]]; c != nil {
		c.references++
	}
}

func (t *translator) destroyContext(call *apis.Call, out *apis.Emitter) {
	handle, th := call.Values[0], t.threads.Of(call.Thread)
	if !call.Returned {
		th.ending = t.contexts[handle]
		return
	}
	c := th.ending
	th.ending = nil
	if call.Failed {
		return
	}
	if operation(call.Hook.Op) == opContextDetach && c != nil && c.references > 1 {
		c.references--
		return
	}
	if th.top() == handle {
		th.pop()
	}
	if c == nil || c.handle == 0 {
		t.clearUnidentified(out)
	}
	if c != nil {
		t.clear(c, out)
		if t.contexts[handle] == c {
			delete(t.contexts, handle)
		}
	}
}

func (t *translator) primary(device ordinal) *context {
	c := t.primaries[device]
	if c == nil {
		c = &context{device: device}
		remember(t.primaries, device, c)
		t.noteUse(device)
	}
	return c
}

func (t *translator) retainPrimary(call *apis.Call, out *apis.Emitter) {
	handle, device := call.Values[0], ordinal(call.Values[1])
	if !succeeded(call, out, t.devices.identify(device), 0) {
		return
	}
	c := t.primary(device)
	if used := t.contexts[handle]; used != nil && used.device == unknownOrdinal && used.owner != 0 && c.owner == 0 {
		// It was in use already, so a reference is older than the trace.
		c.owner = used.owner
		c.references++
	}
	if c.handle != handle && t.contexts[c.handle] == c {
		delete(t.contexts, c.handle)
	}
	c.handle = handle
	c.references++
	remember(t.contexts, handle, c)
	t.ownerOf(c, out)
}

// releasePrimary doubts a release by the runtime whose result is not seen. That one comes as the
// program exits, when the driver has shut down and refuses every call.
func (t *translator) releasePrimary(call *apis.Call, out *apis.Emitter) {
	primary := t.primary(ordinal(call.Values[0]))
	if !call.Unfollowed || call.Hook.Symbol != runtimesRelease {
		t.release(primary, out)
	} else if len(t.doubted) < maxHandles {
		t.doubted = append(t.doubted, primary)
	}
}

// confirmReleases is for when the driver has shown that it still works.
func (t *translator) confirmReleases(out *apis.Emitter) {
	for _, primary := range t.doubted {
		t.release(primary, out)
	}
	t.doubted = nil
}

func (t *translator) release(primary *context, out *apis.Emitter) {
	if primary.references == 0 {
		// The reference is older than the trace, and may have been the last.
		t.clearUnidentified(out, t.unidentified()...)
	}
	if primary.references = max(primary.references-1, 0); primary.references == 0 {
		t.clear(primary, out)
	}
}

func (t *translator) resetPrimary(call *apis.Call, out *apis.Emitter) {
	t.clear(t.primary(ordinal(call.Values[0])), out)
	t.clearUnidentified(out, t.unidentified()...)
}

// A green context is a share of a primary one, which it retains and allocates in.
func (t *translator) createGreen(call *apis.Call, out *apis.Emitter) {
	handle, device := call.Values[0], ordinal(call.Values[1])
	if id := t.devices.identify(device); succeeded(call, out, id, 0) {
		c := t.primary(device)
		c.references++
		remember(t.contexts, handle, c)
		out.Emit(events.OpCreate, typeGreenContext, handle).Device = id
	}
}

func (t *translator) convertGreen(call *apis.Call, _ *apis.Emitter) {
	if c := t.contexts[call.Values[1]]; c != nil && call.Values[0] != 0 {
		remember(t.contexts, call.Values[0], c)
	}
}

func (t *translator) destroyGreen(call *apis.Call, out *apis.Emitter) {
	refcount.ReleaseOnly(call, out, typeGreenContext)
	th := t.threads.Of(call.Thread)
	if !call.Returned {
		th.ending = t.contexts[call.Values[0]]
	} else if !call.Failed && th.ending != nil {
		t.release(th.ending, out)
	}
}
