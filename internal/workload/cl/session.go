package cl

// #include "calls.h"
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	gocl "github.com/jgillich/go-opencl/cl"

	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// Session makes one process's calls on a device, from any number of threads.
type Session struct {
	*Device
	keeper   *tally.Keeper
	mappings atomic.Uint64 // so far
}

// NewSession starts an empty book.
func NewSession(device *Device) *Session {
	return &Session{Device: device, keeper: tally.NewKeeper(device.Platform, device.Name)}
}

// Object is any OpenCL object. Nothing releases it but Release and ReleaseAll.
type Object struct {
	tally.Entry
	parent  *Object
	size    uint64    // of a memory object, even a view
	region  [3]uint64 // of an image
	pointer uint64    // of a mapping

	// go-opencl's form of the object, if it made it.
	context *gocl.Context
	queue   *gocl.CommandQueue
	buffer  *gocl.MemObject
	program *gocl.Program
	kernel  *gocl.Kernel
	event   *gocl.Event
}

func (o *Object) handle() C.handle { return C.handle(o.Handle) }

// Size is the number of bytes in a memory object, its own or not.
func (o *Object) Size() uint64 { return o.size }

func child(objectType string, parent *Object) *Object {
	return &Object{Entry: tally.Entry{Type: objectType, Parent: &parent.Entry}, parent: parent}
}

// Context returns the context that an object belongs to.
func (o *Object) Context() *Object {
	for o.parent != nil {
		o = o.parent
	}
	return o
}

// adopt takes an object from go-opencl, whose finalizer would release it behind
// the book's back, and keeps its wrapper.
func adopt[T any](keep **T) func(*T, error) (uint64, string) {
	return func(wrapper *T, err error) (uint64, string) {
		if wrapper != nil {
			runtime.SetFinalizer(wrapper, nil)
		}
		if err != nil {
			return 0, errorName(err)
		}
		*keep = wrapper
		return handleOf(wrapper), ""
	}
}

// errorName turns go-opencl's "cl: Invalid Value" into "CL_INVALID_VALUE".
func errorName(err error) string {
	var code gocl.ErrOther
	if errors.As(err, &code) {
		return opencl.Status(code).Error()
	}
	return strings.ToUpper(strings.NewReplacer(": ", "_", " ", "_").Replace(err.Error()))
}

func statusError(status C.cl_int) error {
	if status == C.CL_SUCCESS {
		return nil
	}
	return opencl.Status(status)
}

func statusName(status C.cl_int) string {
	if status == C.CL_SUCCESS {
		return ""
	}
	return opencl.Status(status).Error()
}

func outcome(made C.struct_made) (uint64, string) {
	return uint64(made.object), statusName(made.status)
}

func (s *Session) create(call string, object *Object, create func() (uint64, string)) (*Object, error) {
	if err := s.keeper.Create(call, &object.Entry, create); err != nil {
		return nil, err
	}
	return object, nil
}

// counted gives each type with a reference count its noun in the names of calls.
var counted = map[string]struct {
	noun string
	kind C.enum_counted
}{
	opencl.MemType: {"MemObject", C.MEM}, opencl.ContextType: {"Context", C.CONTEXT},
	opencl.QueueType: {"CommandQueue", C.QUEUE}, opencl.ProgramType: {"Program", C.PROGRAM},
	opencl.KernelType: {"Kernel", C.KERNEL}, opencl.SamplerType: {"Sampler", C.SAMPLER}, opencl.EventType: {"Event", C.EVENT},
}

// Retain adds a reference to anything but SVM.
func (s *Session) Retain(object *Object) error {
	c := counted[object.Type]
	return s.keeper.Retain("clRetain"+c.noun, &object.Entry, func() error { return statusError(C.retain(c.kind, object.handle())) })
}

// Release drops a reference, or frees SVM.
func (s *Session) Release(object *Object) error { return s.release(&object.Entry) }

func (s *Session) release(entry *tally.Entry) error {
	if entry.Type == opencl.SVMType {
		return s.keeper.Release("clSVMFree", func() error {
			C.svm_free(C.handle(entry.Parent.Handle), C.handle(entry.Handle))
			return nil
		}, entry)
	}
	c := counted[entry.Type]
	return s.keeper.Release("clRelease"+c.noun, func() error { return statusError(C.release(c.kind, C.handle(entry.Handle))) }, entry)
}

// ReleaseNothing releases the null memory object, and returns the runtime's complaint.
func (s *Session) ReleaseNothing() (complaint error) {
	nothing := &tally.Entry{} // its count falls below 0, which frees nothing
	_ = s.keeper.Release("clReleaseMemObject", func() error {
		complaint = statusError(C.release(C.MEM, 0))
		return nil
	}, nothing)
	return complaint
}

// ReleaseAll drops every reference that is left.
func (s *Session) ReleaseAll() error {
	for _, entry := range s.keeper.References() {
		if err := s.release(entry); err != nil {
			return err
		}
	}
	return nil
}

// Note adds a remark to the book, once.
func (s *Session) Note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	s.keeper.Edit(func(b *tally.Book) {
		if !slices.Contains(b.Notes, note) {
			b.Notes = append(b.Notes, note)
		}
	})
}

// Book closes the account. It gives the runtime a moment for destructor callbacks,
// which may come late and on any thread.
func (s *Session) Book() (closed tally.Book) {
	s.keeper.Edit(func(b *tally.Book) { closed = *b })
	due := freedWatches.Load()
	for deadline := time.Now().Add(5 * time.Second); uint64(C.destroyed()) < due && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	closed.Runtime.Freed, closed.Runtime.Destroyed, closed.Runtime.Premature = due, uint64(C.destroyed()), uint64(C.premature())
	return closed
}
