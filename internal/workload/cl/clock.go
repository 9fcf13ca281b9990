package cl

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"

	gocl "github.com/jgillich/go-opencl/cl"

	"github.com/gpumemtop/gpumemtop/internal/workload/book"
)

// MeasureClock enters the offset of the device's clock in the book.
func (s *Session) MeasureClock(context *Object) error {
	queue, err := s.queue(context, gocl.CommandQueueProfilingEnable)
	if err != nil {
		return err
	}
	buffer, err := s.Buffer(context, Usual, ReadWrite, 64)
	if err != nil {
		return err
	}
	clock := book.MeasureClock(
		book.ClockSource{Method: "clGetDeviceAndHostTimer and clGetHostTimer", Read: s.readTimers},
		book.ClockSource{Method: "event profiling", Read: func() (book.Reading, error) { return s.readProfile(queue, buffer) }},
	)
	s.keeper.Edit(func(b *book.Book) { b.Clock = clock })
	return errors.Join(s.Release(buffer), s.Release(queue))
}

// readTimers goes by way of the runtime's host clock, which need not be ours.
func (s *Session) readTimers() (book.Reading, error) {
	if !s.hasTimers {
		return book.Reading{}, errors.New("the device is older than OpenCL 2.1")
	}
	device := C.handle(handleOf(s.device))
	var deviceThen, hostThen, hostNow C.cl_ulong
	if err := statusError(C.device_and_host_timer(device, &deviceThen, &hostThen)); err != nil {
		return book.Reading{}, err
	}
	before := book.Now()
	err := statusError(C.host_timer(device, &hostNow))
	after := book.Now()
	if err == nil && (deviceThen == 0 || hostThen == 0 || hostNow == 0) {
		err = book.ErrNoTime
	}
	return book.Reading{Before: before, Device: int64(deviceThen + hostNow - hostThen), After: after}, err
}

// readProfile relies on a command being stamped as queued while its enqueue runs.
func (s *Session) readProfile(queue, buffer *Object) (book.Reading, error) {
	before := book.Now()
	event, err := s.Write(queue, buffer, make([]byte, buffer.size))
	after := book.Now()
	if err != nil {
		return book.Reading{}, err
	}
	if err := s.Finish(queue); err != nil {
		return book.Reading{}, err
	}
	queued, err := event.event.GetEventProfilingInfo(gocl.ProfilingInfoCommandQueued)
	if err != nil {
		err = fmt.Errorf("%s", errorName(err))
	}
	return book.Reading{Before: before, Device: queued, After: after}, errors.Join(err, s.Release(event))
}
