package cl

// #include "calls.h"
import "C"

import (
	"slices"
	"sync/atomic"

	gocl "github.com/jgillich/go-opencl/cl"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// Some bits of cl_mem_flags.
const (
	ReadWrite        = C.CL_MEM_READ_WRITE
	WriteOnly        = C.CL_MEM_WRITE_ONLY
	ReadOnly         = C.CL_MEM_READ_ONLY
	UseHostPointer   = C.CL_MEM_USE_HOST_PTR
	AllocHostPointer = C.CL_MEM_ALLOC_HOST_PTR
)

// Via says which of several functions makes a buffer or an image.
type Via int

// The ways.
const (
	Usual          Via = C.USUAL
	WithProperties Via = C.WITH_PROPERTIES // only where Device.Properties
	Legacy         Via = C.LEGACY          // clCreateImage2D or clCreateImage3D
	WithoutStatus  Via = C.WITHOUT_STATUS  // clCreateBuffer with no pointer for its error
)

// freedWatches counts the destructor callbacks that are due. Like those that have
// come, it is counted for the whole process.
var freedWatches atomic.Uint64

// createMem also asks the runtime for the object's size, and to say when its storage goes.
func (s *Session) createMem(call string, o *Object, create func() (uint64, string)) (*Object, error) {
	if _, err := s.create(call, o, create); err != nil {
		return nil, err
	}
	size := C.buffer_size(o.handle())
	if o.region[0] != 0 {
		size = C.image_size(o.handle())
	}
	var watch *C.struct_watch
	if o.Bytes > 0 { // PoCL has no callbacks for an image over a buffer
		watch = C.watch_destruction(o.handle())
	}
	s.keeper.Edit(func(b *tally.Book) {
		b.Runtime.SizesAsked++
		if uint64(size) == o.size {
			b.Runtime.SizesAgreed++
		}
		if watch != nil {
			o.OnFree = func() {
				freedWatches.Add(1)
				C.mark_due(watch)
			}
		}
	})
	return o, nil
}

func view(parent *Object, size uint64) *Object {
	o := child(opencl.MemType, parent)
	o.size = size
	return o
}

func storage(context *Object, size uint64) *Object {
	o := view(context, size)
	o.Bytes = size
	return o
}

// Buffer makes a buffer, which the runtime need not back until it is used.
func (s *Session) Buffer(context *Object, via Via, flags, size uint64) (*Object, error) {
	o, call := storage(context, size), "clCreateBuffer"
	if via == WithProperties {
		call += "WithProperties"
	}
	return s.createMem(call, o, func() (uint64, string) {
		if via == Usual {
			return adopt(&o.buffer)(context.context.CreateEmptyBuffer(gocl.MemFlag(flags), int(size)))
		}
		return outcome(C.create_buffer(C.enum_entry(via), context.handle(), C.cl_mem_flags(flags), C.size_t(size), 0))
	})
}

// SubBuffer makes a view of part of a buffer.
func (s *Session) SubBuffer(parent *Object, origin, size uint64) (*Object, error) {
	return s.createMem("clCreateSubBuffer", view(parent, size), func() (uint64, string) {
		return outcome(C.create_sub_buffer(parent.handle(), C.size_t(origin), C.size_t(size)))
	})
}

// Alias makes a buffer over SVM, which must outlive it.
func (s *Session) Alias(context, svm *Object) (*Object, error) {
	return s.createMem("clCreateBuffer", view(context, svm.size), func() (uint64, string) {
		return outcome(C.create_buffer(C.USUAL, context.handle(), UseHostPointer, C.size_t(svm.size), svm.handle()))
	})
}

// HasFormat reports whether the device has images of some type and format.
func (s *Session) HasFormat(context *Object, image events.Image) bool {
	formats, _ := context.context.GetSupportedImageFormats(ReadWrite, gocl.MemObjectType(image.Type)) // none, on failure
	return s.Images && slices.Contains(formats, formatOf(image))
}

func formatOf(image events.Image) gocl.ImageFormat {
	return gocl.ImageFormat{ChannelOrder: gocl.ChannelOrder(image.ChannelOrder),
		ChannelDataType: gocl.ChannelDataType(image.ChannelType)}
}

// Image makes an image whose elements take size bytes. It is a view if viewed is not nil.
func (s *Session) Image(context *Object, via Via, image events.Image, size uint64, viewed *Object) (*Object, error) {
	o, viewedHandle := storage(context, size), C.handle(0)
	if viewed != nil {
		o, viewedHandle = view(viewed, size), viewed.handle()
	}
	o.region = [3]uint64{image.Width, max(image.Height, 1), max(image.Depth, image.ArraySize, 1)}
	if image.Type == opencl.Image1DArray {
		o.region[1], o.region[2] = image.ArraySize, 1
	}
	return s.createMem(imageCall(via, image), o, func() (uint64, string) {
		if via == Usual && viewed == nil {
			return adopt(&o.buffer)(context.context.CreateImage(ReadWrite, formatOf(image), gocl.ImageDescription{
				Type:  gocl.MemObjectType(image.Type),
				Width: int(image.Width), Height: int(image.Height), Depth: int(image.Depth), ArraySize: int(image.ArraySize),
			}, nil))
		}
		format := C.cl_image_format{C.cl_channel_order(image.ChannelOrder), C.cl_channel_type(image.ChannelType)}
		return outcome(C.create_image(C.enum_entry(via), context.handle(), format, C.cl_image_desc{
			image_type: C.cl_mem_object_type(image.Type), image_width: C.size_t(image.Width), image_height: C.size_t(image.Height),
			image_depth: C.size_t(image.Depth), image_array_size: C.size_t(image.ArraySize),
		}, viewedHandle))
	})
}

func imageCall(via Via, image events.Image) string {
	switch {
	case via == WithProperties:
		return "clCreateImageWithProperties"
	case via != Legacy:
		return "clCreateImage"
	case image.Type == opencl.Image2D:
		return "clCreateImage2D"
	}
	return "clCreateImage3D"
}

// AllocateSVM needs Device.SVM.
func (s *Session) AllocateSVM(context *Object, size uint64) (*Object, error) {
	o := storage(context, size)
	o.Type, o.Managed = opencl.SVMType, true
	return s.create("clSVMAlloc", o, func() (uint64, string) { return uint64(C.svm_alloc(context.handle(), C.size_t(size))), "" })
}

// FreeSVMQueued frees SVM through a queue: by the runtime, or by a callback of ours.
func (s *Session) FreeSVMQueued(queue *Object, inCallback bool, blocks ...*Object) error {
	call := "clEnqueueSVMFree"
	if inCallback {
		call = "clSVMFree"
	}
	entries, pointers := make([]*tally.Entry, len(blocks)), make([]C.handle, len(blocks))
	for i, block := range blocks {
		entries[i], pointers[i] = &block.Entry, block.handle()
	}
	return s.keeper.Release(call, func() error {
		return statusError(C.svm_free_queued(queue.handle(), C.handle(queue.Parent.Handle), C.cl_uint(len(blocks)), &pointers[0],
			C.bool(inCallback)))
	}, entries...)
}

// Fill writes to all of a memory object, and waits for that. A buffer or SVM then
// has the value in each byte.
func (s *Session) Fill(queue, o *Object, value byte) error {
	call, fill := "clEnqueueFillBuffer", func() C.cl_int {
		return C.fill_buffer(queue.handle(), o.handle(), C.size_t(o.size), C.uint8_t(value))
	}
	switch {
	case o.Managed:
		call, fill = "clEnqueueSVMMemFill", func() C.cl_int {
			return C.fill_svm(queue.handle(), o.handle(), C.size_t(o.size), C.uint8_t(value))
		}
	case o.region[0] != 0:
		call, fill = "clEnqueueFillImage", func() C.cl_int {
			return C.fill_image(queue.handle(), o.handle(), C.size_t(o.region[0]), C.size_t(o.region[1]), C.size_t(o.region[2]))
		}
	}
	if err := s.keeper.Attempt(call, func() string { return statusName(fill()) }); err != nil {
		return err
	}
	return s.Finish(queue)
}
