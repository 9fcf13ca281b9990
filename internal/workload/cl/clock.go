package cl

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"

	gocl "github.com/jgillich/go-opencl/cl"

	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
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
	clock := tally.MeasureClock(
		tally.ClockSource{Method: "clGetDeviceAndHostTimer and clGetHostTimer", Read: s.readTimers},
		tally.ClockSource{Method: "event profiling", Read: func() (tally.Reading, error) { return s.readProfile(queue, buffer) }},
	)
	s.keeper.Edit(func(b *tally.Book) { b.Clock = clock })
	return errors.Join(s.Release(buffer), s.Release(queue))
}

// readTimers goes by way of the runtime's host clock, which need not be ours.
func (s *Session) readTimers() (tally.Reading, error) {
	if !s.hasTimers {
		return tally.Reading{}, errors.New("the device is older than OpenCL 2.1")
	}
	device := C.handle(handleOf(s.device))
	var deviceThen, hostThen, hostNow C.cl_ulong
	if err := statusError(C.device_and_host_timer(device, &deviceThen, &hostThen)); err != nil {
		return tally.Reading{}, err
	}
	before := tally.Now()
	err := statusError(C.host_timer(device, &hostNow))
	after := tally.Now()
	if err == nil && (deviceThen == 0 || hostThen == 0 || hostNow == 0) {
		err = tally.ErrNoTime
	}
	return tally.Reading{Before: before, Device: int64(deviceThen + hostNow - hostThen), After: after}, err
}

// readProfile relies on a command being stamped as queued while its enqueue runs.
func (s *Session) readProfile(queue, buffer *Object) (tally.Reading, error) {
	before := tally.Now()
	event, err := s.Write(queue, buffer, make([]byte, buffer.size))
	after := tally.Now()
	if err != nil {
		return tally.Reading{}, err
	}
	if err := s.Finish(queue); err != nil {
		return tally.Reading{}, err
	}
	queued, err := event.event.GetEventProfilingInfo(gocl.ProfilingInfoCommandQueued)
	if err != nil {
		err = fmt.Errorf("%s", errorName(err))
	}
	return tally.Reading{Before: before, Device: queued, After: after}, errors.Join(err, s.Release(event))
}
