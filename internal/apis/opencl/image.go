package opencl

import (
	"math"
	"math/bits"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// The values of events.Image.Type.
const (
	Image2D       = 0x10F1
	Image3D       = 0x10F2
	Image2DArray  = 0x10F3
	Image1D       = 0x10F4
	Image1DArray  = 0x10F5
	Image1DBuffer = 0x10F6
)

// imageOf describes a call's image, with 0 in the dimensions that its type does
// not use, and returns the object that it is a view of.
func imageOf(call *apis.Call) (image *events.Image, viewed uint64) {
	v := call.Values
	image = &events.Image{
		Type: Image2D, ChannelOrder: uint32(v[valueFormat]), ChannelType: uint32(v[valueFormat] >> 32), Width: v[valueWidth],
	}
	switch call.Hook.Op {
	case opImage3D:
		image.Type = Image3D
	case opImage:
		image.Type, image.MipLevels, viewed = uint32(v[valueImageType]), uint32(v[valueMipLevels]), v[valueViewed]
	}
	switch image.Type {
	case Image2D:
		image.Height = v[valueHeight]
	case Image3D:
		image.Height, image.Depth = v[valueHeight], v[valueDepth]
	case Image2DArray:
		image.Height, image.ArraySize = v[valueHeight], v[valueArraySize]
	case Image1DArray:
		image.ArraySize = v[valueArraySize]
	}
	return image, viewed
}

// ImageBytes returns the size of an image's elements, at all of its mip levels.
func ImageBytes(image *events.Image) (size uint64, known bool) {
	element := elementBytes(image.ChannelOrder, image.ChannelType)
	if element == 0 || image.Width == 0 || image.Type < Image2D || image.Type > Image1DBuffer {
		return 0, false
	}
	for level := range min(max(image.MipLevels, 1), 64) {
		bytes := element
		for _, extent := range [...]uint64{image.Width >> level, image.Height >> level, image.Depth >> level, image.ArraySize} {
			high, low := bits.Mul64(bytes, max(extent, 1))
			if high != 0 || low > math.MaxInt64-size {
				return 0, false
			}
			bytes = low
		}
		size += bytes
	}
	return size, true
}

// elementBytes returns 0 for a format whose size is not known.
func elementBytes(order, channelType uint32) uint64 {
	const depthStencil, unormInt24, float = 0x10BE, 0x10DF, 0x10DE
	switch {
	case order == depthStencil && channelType == unormInt24:
		return 4
	case order == depthStencil && channelType == float:
		return 8
	}
	switch channelType {
	case 0x10D4, 0x10D5: // 565, 555
		return 2
	case 0x10D6, 0x10E0, 0x10E5: // 101010, 101010_2, 2_101010
		return 4
	case 0x10D0, 0x10D2, 0x10D7, 0x10DA: // 8 bits
		return channels(order)
	case 0x10D1, 0x10D3, 0x10D8, 0x10DB, 0x10DD, 0x10E1, 0x10E6, 0x10E7, 0x10E8, 0x10E9, 0x10EA: // 16 bits, some unused
		return 2 * channels(order)
	case 0x10D9, 0x10DC, float: // 32 bits
		return 4 * channels(order)
	}
	return 0
}

func channels(order uint32) uint64 {
	switch order {
	case 0x10B0, 0x10B1, 0x10B8, 0x10B9, 0x10BD: // R, A, INTENSITY, LUMINANCE, DEPTH
		return 1
	case 0x10B2, 0x10B3, 0x10BA: // RG, RA, Rx
		return 2
	case 0x10B4, 0x10BB, 0x10BF: // RGB, RGx, sRGB
		return 3
	case 0x10B5, 0x10B6, 0x10B7, 0x10BC, 0x10C0, 0x10C1, 0x10C2, 0x10C3: // RGBA in each order, padded or sRGB
		return 4
	}
	return 0
}
