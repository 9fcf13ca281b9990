package opencl

import (
	"math/bits"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// request is a call that asked for storage and was refused.
type request struct {
	context uint64
	kind    events.Kind
	size    uint64
	status  Status // 0 where the caller did not ask why
	// invalid says that its arguments are reason enough.
	invalid bool
	// pinned says that it needs pinned host memory, perhaps beside the device's.
	pinned bool
}

// refuse reports a request. Only some of OpenCL's errors tell a lack of device memory from other causes.
func (t *translator) refuse(r request, out *apis.Emitter) {
	var place placement
	var limit uint64
	if c, known := t.contexts.Get(r.context); known {
		place, limit = t.place(c), t.limitOf(c)
	}
	failure := &events.Failure{}
	if r.status != 0 {
		failure.Error = r.status.Error()
	}
	switch status := r.status; {
	case r.size == 0:
		describeUnsized(status, failure)
	case status == invalidBufferSize, status == 0 && apis.TooLarge(r.size, limit):
		failure.TooLarge, failure.Limit = true, limit
	case status == 0:
		failure.Unsure = !r.invalid
	case status == outOfResources && t.faulted:
		failure.Unsure = true
	case status == outOfHostMemory && !place.cpu:
		failure = apis.Lack(failure.Error, events.KindHost, r.size, limit)
	case status.mayBeMemory() && r.pinned && !place.cpu:
		failure = apis.Lack(failure.Error, events.KindUnknown, r.size, limit)
	case status.mayBeMemory():
		failure = apis.Lack(failure.Error, r.kind, r.size, limit)
	}
	out.Fail(place.device, r.size, failure)
}

// commandFailed reports what may be a lack of memory. Other errors of calls that
// allocate no storage are none of our business.
func (t *translator) commandFailed(status Status, device events.DeviceID, out *apis.Emitter) {
	if status.mayBeMemory() || status == awaitedEventFailed {
		t.faulted = t.faulted || status == outOfResources
		out.Fail(device, 0, describeUnsized(status, &events.Failure{Error: status.Error()}))
	}
}

// describeUnsized judges the error of a call that names no size. CL_OUT_OF_RESOURCES also
// stands for a kernel with too many registers, or one that wrote out of bounds.
func describeUnsized(status Status, failure *events.Failure) *events.Failure {
	failure.OutOfMemory = status == allocationFailed
	failure.Host = status == outOfHostMemory
	failure.Unsure = status == outOfResources || status == awaitedEventFailed
	return failure
}

// invalidFlags reports whether cl_mem_flags contradict each other, or the host pointer.
func invalidFlags(flags, hostPointer uint64) bool {
	const deviceAccess, hostAccess, copyHostPointer = 0b111, 0b111 << 7, 1 << 5
	takesPointer := flags&(flagUseHostPointer|copyHostPointer) != 0
	return bits.OnesCount64(flags&deviceAccess) > 1 || bits.OnesCount64(flags&hostAccess) > 1 ||
		flags&flagUseHostPointer != 0 && flags&(flagAllocHostPointer|copyHostPointer) != 0 || takesPointer != (hostPointer != 0)
}
