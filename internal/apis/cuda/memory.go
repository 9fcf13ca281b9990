package cuda

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/refcount"
)

// CUmemAllocationType and CUmemLocationType.
const (
	allocationManaged = 2

	locationDevice          = 1
	locationHost            = 2
	locationHostNUMA        = 3
	locationHostNUMACurrent = 4
	locationLocalityDomain  = 6
)

// place is where storage lies.
type place struct {
	kind   events.Kind
	device ordinal
}

var unknownPlace = place{events.KindUnknown, unknownOrdinal}

// placeOf decodes an allocation type, a location type and a location in Values[1:4].
func placeOf(call *apis.Call) place {
	p := unknownPlace
	switch call.Values[2] {
	case locationDevice:
		p = place{events.KindDevice, ordinal(call.Values[3])}
	case locationLocalityDomain: // the device is the first byte, and the domain the next
		p = place{events.KindDevice, ordinal(uint8(call.Values[3]))}
	case locationHost, locationHostNUMA, locationHostNUMACurrent:
		p.kind = events.KindHost
	}
	if call.Values[1] == allocationManaged {
		p.kind = events.KindManaged
	}
	return p
}

func (t *translator) deviceAt(p place) events.DeviceID {
	if p.kind == events.KindHost || p.kind == events.KindImported || p.kind == events.KindUnknown {
		return 0
	}
	return t.devices.identify(p.device)
}

// granted is succeeded for a call that asks for storage.
func (t *translator) granted(call *apis.Call, out *apis.Emitter, p place, size uint64) bool {
	if !call.Failed || uint32(call.Result) != errorOutOfMemory {
		return succeeded(call, out, t.deviceAt(p), size)
	}
	var limit uint64
	if p.kind == events.KindDevice { // managed memory may exceed the device
		limit = t.devices.capacity(p.device)
	}
	out.Fail(t.deviceAt(p), size, apis.Lack(failure(call.Result).Error, p.kind, size, limit))
	return false
}

// allocator handles a function that makes Values[1] bytes in the current context.
func allocator(objectType events.TypeID, kind events.Kind) handler {
	return func(t *translator, call *apis.Call, out *apis.Emitter) {
		t.allocate(call, out, objectType, kind, call.Values[1])
	}
}

// allocate makes an object that ends with the current context.
func (t *translator) allocate(call *apis.Call, out *apis.Emitter, objectType events.TypeID, kind events.Kind, size uint64) {
	c := t.current(call.Thread)
	device := t.deviceAt(place{kind, c.device})
	if !t.granted(call, out, place{kind, c.device}, size) {
		return
	}
	owner := t.ownerOf(c, out)
	event := out.Emit(events.OpCreate, objectType, call.Values[0])
	event.Kind, event.Size, event.Device, event.Owner = kind, size, device, owner
}

func (t *translator) allocatePitched(call *apis.Call, out *apis.Emitter) {
	pitch, width, height := call.Values[1], call.Values[2], call.Values[3]
	if !call.Failed && !call.Read(1) {
		out.Gap(events.GapUnknownSize, "the pitch of an allocation could not be read")
	}
	if call.Failed || !call.Read(1) {
		pitch = width
	}
	t.allocate(call, out, typePointer, events.KindDevice, apis.Product(pitch, height))
}

// asyncAllocator handles the stream-ordered allocators, whose memory outlives its
// context. nullStream is what a null stream means to the function.
func asyncAllocator(nullStream uint64) handler {
	return func(t *translator, call *apis.Call, out *apis.Emitter) {
		size, stream := call.Values[1], call.Values[2]
		if stream == 0 {
			stream = nullStream
		}
		p := unknownPlace
		if fromPool := len(call.Values) > 3; !fromPool {
			p = place{events.KindDevice, t.deviceOfStream(stream, call.Thread)}
		} else if known, ok := t.pools[call.Values[3]]; ok {
			p = known
		}
		device := t.deviceAt(p)
		if !t.granted(call, out, p, size) {
			return
		}
		if t.mayBeCapturing(stream) {
			markGraphMemory(out)
			return
		}
		event := out.Emit(events.OpCreate, typePointer, call.Values[0])
		event.Kind, event.Size, event.Device = p.kind, size, device
		event.Traits |= events.Pooled
	}
}

func (t *translator) createPool(call *apis.Call, out *apis.Emitter) {
	p := placeOf(call)
	if device := t.deviceAt(p); succeeded(call, out, device, 0) {
		remember(t.pools, call.Values[0], p)
		out.Emit(events.OpCreate, typePool, call.Values[0]).Device = device
	}
}

func (t *translator) notePoolAtLocation(call *apis.Call, _ *apis.Emitter) {
	remember(t.pools, call.Values[0], placeOf(call))
}

func (t *translator) notePoolOfDevice(call *apis.Call, _ *apis.Emitter) {
	remember(t.pools, call.Values[0], place{events.KindDevice, ordinal(call.Values[1])})
}

// destroyPool leaves the pool's allocations alone, as the driver does.
func (t *translator) destroyPool(call *apis.Call, out *apis.Emitter) {
	handle, th := call.Values[0], t.threads.Of(call.Thread)
	if !call.Returned {
		p, ok := t.pools[handle]
		if th.endingPool = unknownPlace; ok {
			th.endingPool = p
		}
		delete(t.pools, handle)
	} else if th.endingPool != unknownPlace {
		remember(t.pools, handle, th.endingPool)
	}
	refcount.ReleaseOnly(call, out, typePool)
}

func (t *translator) importPointer(call *apis.Call, out *apis.Emitter) {
	if succeeded(call, out, 0, 0) {
		out.Emit(events.OpCreate, typePointer, call.Values[0]).Kind = events.KindImported
	}
}

func (t *translator) openIPC(call *apis.Call, out *apis.Emitter) {
	if !succeeded(call, out, 0, 0) {
		return
	}
	owner := t.ownerOf(t.current(call.Thread), out)
	if event := t.counted.Open(out, typeIPC, call.Values[0], owner); event != nil {
		event.Kind = events.KindImported
	}
}

// Virtual memory belongs to no context, so none of it has an owner.
func (t *translator) createVirtual(call *apis.Call, out *apis.Emitter) {
	p, size := placeOf(call), call.Values[4]
	if device := t.deviceAt(p); t.granted(call, out, p, size) {
		event := t.counted.Create(out, typeVirtual, call.Values[0], 0)
		event.Kind, event.Size, event.Device = p.kind, size, device
	}
}

func (t *translator) importVirtual(call *apis.Call, out *apis.Emitter) {
	if succeeded(call, out, 0, 0) {
		t.counted.Import(out, call.Values[0], 0)
	}
}

func (t *translator) retainVirtual(call *apis.Call, out *apis.Emitter) {
	t.counted.Retain(out, typeVirtual, call.Values[0])
}

func (t *translator) mapVirtual(call *apis.Call, out *apis.Emitter) {
	address, size, offset, handle := call.Values[0], call.Values[1], call.Values[2], call.Values[3]
	if succeeded(call, out, 0, size) {
		t.counted.Map(out, address, size, offset, handle, 0)
	}
}

func (t *translator) unmapVirtual(call *apis.Call, out *apis.Emitter) { t.counted.Unmap(call, out) }
