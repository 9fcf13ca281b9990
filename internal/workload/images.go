package workload

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
)

// format gives the size of an element by itself, so as not to depend on the
// arithmetic that it helps to check.
type format struct {
	name               string
	order, channelType uint32
	bytes              uint64
}

var formats = []format{
	{"RGBA, 8 bits", 0x10B5, 0x10D2, 4},
	{"RGBA, float", 0x10B5, 0x10DE, 16},
	{"RGBA, half", 0x10B5, 0x10DD, 8},
	{"BGRA, 8 bits", 0x10B6, 0x10D2, 4},
	{"R, 16 bits", 0x10B0, 0x10DB, 2},
	{"R, 32 bits", 0x10B0, 0x10D9, 4},
}

type shape struct {
	image    events.Image
	elements uint64
}

var (
	flat   = shape{events.Image{Type: opencl.Image2D, Width: 250, Height: 90}, 22500}
	solid  = shape{events.Image{Type: opencl.Image3D, Width: 30, Height: 20, Depth: 7}, 4200}
	shapes = []shape{
		flat, solid,
		{events.Image{Type: opencl.Image1D, Width: 1000}, 1000},
		{events.Image{Type: opencl.Image1DArray, Width: 500, ArraySize: 6}, 3000},
		{events.Image{Type: opencl.Image2DArray, Width: 64, Height: 50, ArraySize: 3}, 9600},
	}
	overBuffer = shape{events.Image{Type: opencl.Image1DBuffer, Width: 4096}, 4096}
)

// image returns nil where the device lacks the format or refuses the image.
func (r *run) image(via cl.Via, s shape, f format, viewed *cl.Object) *cl.Object {
	s.image.ChannelOrder, s.image.ChannelType = f.order, f.channelType
	if !r.HasFormat(r.context, s.image) {
		r.Note("left out some images in a format that the device lacks: %s", f.name)
		return nil
	}
	image, err := r.Image(r.context, via, s.image, s.elements*f.bytes, viewed)
	if err != nil {
		r.Note("left out images of type %#x: %v", s.image.Type, err)
		return nil
	}
	if viewed == nil {
		if err := r.Fill(r.queue, image, 1); err != nil {
			r.Note("left images of type %#x unwritten: %v", s.image.Type, err)
		}
	}
	return image
}

func images(r *run) {
	r.need(r.Images, "the device has no images")
	r.open()
	for r.nextRound() {
		var made []*cl.Object
		for _, f := range formats {
			for _, s := range shapes {
				made = append(made, r.image(cl.Usual, s, f, nil))
			}
			made = append(made, r.image(cl.Legacy, flat, f, nil), r.image(cl.Legacy, solid, f, nil))
			if r.Properties {
				made = append(made, r.image(cl.WithProperties, flat, f, nil))
			}
			pixels := r.buffer(overBuffer.elements * f.bytes)
			made = append(made, r.image(cl.Usual, overBuffer, f, pixels))
			r.release(pixels)
		}
		for _, image := range made {
			if image != nil {
				r.release(image)
			}
		}
	}
	r.close()
}
