package cl

// #include "calls.h"
import "C"

import (
	"regexp"

	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// freeingMapped matches the platforms on which a mapping does not hold its buffer. The destructor
// callbacks tell if that is wrong.
var freeingMapped = regexp.MustCompile(`^(NVIDIA CUDA|Oclgrind|AMD Accelerated|Intel.* Graphics)`)

// Map maps a whole buffer. A trace knows mappings by their serial numbers, so only one
// thread may make them.
func (s *Session) Map(queue, buffer *Object) (mapping *Object, err error) {
	o := child(opencl.MappingType, buffer)
	call := func() (errorName string) {
		o.pointer, errorName = outcome(C.map_buffer(queue.handle(), buffer.handle(), C.size_t(buffer.size)))
		return errorName
	}
	if freeingMapped.MatchString(s.Platform) {
		return o, s.keeper.Attempt("clEnqueueMapBuffer", call)
	}
	return s.create("clEnqueueMapBuffer", o, func() (uint64, string) {
		if errorName := call(); o.pointer == 0 {
			return 0, errorName
		}
		return s.mappings.Add(1), ""
	})
}

// Unmap ends a mapping, and waits for that.
func (s *Session) Unmap(queue, mapping *Object) error {
	var booked []*tally.Entry
	if mapping.Handle != 0 {
		booked = append(booked, &mapping.Entry)
	}
	err := s.keeper.Release("clEnqueueUnmapMemObject", func() error {
		return statusError(C.unmap(queue.handle(), mapping.parent.handle(), C.handle(mapping.pointer)))
	}, booked...)
	if err != nil {
		return err
	}
	return s.Finish(queue)
}

// FillAfter enqueues a write to all of a buffer, behind a Gate, and does not wait.
func (s *Session) FillAfter(queue, buffer, gate *Object) error {
	return s.keeper.Attempt("clEnqueueFillBuffer", func() string {
		return statusName(C.fill_buffer_after(queue.handle(), buffer.handle(), C.size_t(buffer.size), gate.handle()))
	})
}

// NoteBacklog enters that buffers of one size have been released behind a closed Gate, and
// asks the runtime how many of them it still has.
func (s *Session) NoteBacklog(buffers, size uint64) {
	kept := min(freedWatches.Load()-uint64(C.destroyed()), buffers)
	s.keeper.Edit(func(b *tally.Book) {
		b.Runtime.Backlog, b.Runtime.Kept = max(b.Runtime.Backlog, buffers*size), max(b.Runtime.Kept, kept*size)
	})
}
