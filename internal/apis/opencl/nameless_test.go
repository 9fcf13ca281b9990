package opencl

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func TestObjectsFromCallsWhoseReturnIsNotSeenAreCounted(t *testing.T) {
	const queue, event, pointerToEvent, program = 1, 0x100, 0x7000, 0x200
	h := newHost(t, 0)
	h.Call("clEnqueueNDRangeKernel", event, queue)
	h.Call("clReleaseEvent", event)
	h.buffer(5, 100)

	h.Unfollowed = true
	h.Call("clEnqueueNDRangeKernel", pointerToEvent, queue) // leaked
	h.Call("clEnqueueNDRangeKernel", 0, queue)
	h.Call("clEnqueueNDRangeKernel", pointerToEvent, queue) // the runtime uses the first one's address again
	h.Call("clLinkProgram", aContext)
	h.Unfollowed = false
	h.Call("clReleaseMemObject", 5)
	h.listing("clWaitForEvents", []uint64{event}, 1, 1)
	expect.Equal(t, "backlog", h.backlog(), 0)
	h.Call("clRetainEvent", event)
	h.Call("clReleaseEvent", event)
	h.Call("clReleaseEvent", event)
	h.Begin("clCreateKernel", program)(0x300)
	h.Call("clReleaseProgram", program)

	handles := h.Books().Handles
	expect.Equal(t, "events made and live", []uint64{handles[EventType].Created, handles[EventType].Live}, []uint64{3, 1})
	expect.Equal(t, "programs that a kernel holds", handles[ProgramType].Live, 1)
	h.Call("clReleaseKernel", 0x300)
	expect.Equal(t, "programs after that", h.Books().Handles[ProgramType].Live, 0)
}
