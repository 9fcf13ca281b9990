package cl

// #include "calls.h"
import "C"

import (
	"fmt"
	"unsafe"

	gocl "github.com/jgillich/go-opencl/cl"

	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// Context makes a context on the session's device.
func (s *Session) Context() (*Object, error) {
	o := &Object{Entry: tally.Entry{Type: opencl.ContextType}}
	return s.create("clCreateContext", o, func() (uint64, string) {
		return adopt(&o.context)(gocl.CreateContext([]*gocl.Device{s.device}))
	})
}

// Queue makes an in-order queue.
func (s *Session) Queue(context *Object) (*Object, error) { return s.queue(context, 0) }

func (s *Session) queue(context *Object, properties gocl.CommandQueueProperty) (*Object, error) {
	o := child(opencl.QueueType, context)
	return s.create("clCreateCommandQueue", o, func() (uint64, string) {
		return adopt(&o.queue)(context.context.CreateCommandQueue(s.device, properties))
	})
}

// Sampler makes a sampler.
func (s *Session) Sampler(context *Object) (*Object, error) {
	return s.create("clCreateSampler", child(opencl.SamplerType, context), func() (uint64, string) {
		return outcome(C.create_sampler(context.handle()))
	})
}

// Program makes a program and builds it.
func (s *Session) Program(context *Object, source string) (*Object, error) {
	o := child(opencl.ProgramType, context)
	_, err := s.create("clCreateProgramWithSource", o, func() (uint64, string) {
		return adopt(&o.program)(context.context.CreateProgramWithSource([]string{source}))
	})
	if err != nil {
		return nil, err
	}
	return o, o.program.BuildProgram(nil, "")
}

// Kernel makes one of a program's kernels.
func (s *Session) Kernel(program *Object, name string) (*Object, error) {
	o := child(opencl.KernelType, program)
	return s.create("clCreateKernel", o, func() (uint64, string) { return adopt(&o.kernel)(program.program.CreateKernel(name)) })
}

// Gate makes an event that belongs to no queue, and holds commands back until OpenGate.
func (s *Session) Gate(context *Object) (*Object, error) {
	o := child(opencl.EventType, context)
	return s.create("clCreateUserEvent", o, func() (uint64, string) { return adopt(&o.event)(context.context.CreateUserEvent()) })
}

// OpenGate completes a Gate.
func (s *Session) OpenGate(gate *Object) error {
	return gate.event.SetUserEventStatus(int(gocl.CommmandExecStatusComplete))
}

// UserEvent makes a Gate that is open.
func (s *Session) UserEvent(context *Object) (*Object, error) {
	gate, err := s.Gate(context)
	if err != nil {
		return nil, err
	}
	return gate, s.OpenGate(gate)
}

func (s *Session) enqueue(call string, queue *Object, enqueue func() (*gocl.Event, error)) (event *Object, err error) {
	o := child(opencl.EventType, queue)
	return s.create(call, o, func() (uint64, string) { return adopt(&o.event)(enqueue()) })
}

// Marker enqueues a command that does nothing.
func (s *Session) Marker(queue *Object) (event *Object, err error) {
	return s.enqueue("clEnqueueMarkerWithWaitList", queue, func() (*gocl.Event, error) { return queue.queue.EnqueueMarkerWithWaitList(nil) })
}

// Write copies data to the start of a buffer from Buffer, and waits for that.
func (s *Session) Write(queue, buffer *Object, data []byte) (event *Object, err error) {
	return s.enqueue("clEnqueueWriteBuffer", queue, func() (*gocl.Event, error) {
		return queue.queue.EnqueueWriteBuffer(buffer.buffer, true, 0, len(data), unsafe.Pointer(&data[0]), nil)
	})
}

// Read is the reverse of Write.
func (s *Session) Read(queue, buffer *Object, data []byte) (event *Object, err error) {
	return s.enqueue("clEnqueueReadBuffer", queue, func() (*gocl.Event, error) {
		return queue.queue.EnqueueReadBuffer(buffer.buffer, true, 0, len(data), unsafe.Pointer(&data[0]), nil)
	})
}

// Copy copies one buffer to another, after an event.
func (s *Session) Copy(queue, from, to, after *Object) (event *Object, err error) {
	return s.enqueue("clEnqueueCopyBuffer", queue, func() (*gocl.Event, error) {
		return queue.queue.EnqueueCopyBuffer(from.buffer, to.buffer, 0, 0, int(from.size), []*gocl.Event{after.event})
	})
}

// Launch runs a kernel once for each byte of a buffer, its only argument.
func (s *Session) Launch(queue, kernel, buffer *Object) (event *Object, err error) {
	if err := kernel.kernel.SetArgBuffer(0, buffer.buffer); err != nil {
		return nil, fmt.Errorf("clSetKernelArg failed: %w", err)
	}
	return s.enqueue("clEnqueueNDRangeKernel", queue, func() (*gocl.Event, error) {
		return queue.queue.EnqueueNDRangeKernel(kernel.kernel, nil, []int{int(buffer.size)}, nil, nil)
	})
}

// RunNative enqueues a host function, which needs Device.Native. The runtime must
// find memory for a copy of the arguments.
func (s *Session) RunNative(queue *Object, arguments []byte) error {
	return s.keeper.Attempt("clEnqueueNativeKernel", func() string {
		return statusName(C.enqueue_native(queue.handle(), unsafe.Pointer(&arguments[0]), C.size_t(len(arguments))))
	})
}

// Finish waits for all that is in a queue.
func (s *Session) Finish(queue *Object) error {
	if err := queue.queue.Finish(); err != nil {
		return fmt.Errorf("clFinish failed: %s", errorName(err))
	}
	return nil
}
