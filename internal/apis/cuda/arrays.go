package cuda

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// Flags of CUDA_ARRAY3D_DESCRIPTOR.
const (
	arrayLayered  = 0x01
	arrayCubemap  = 0x04
	arraySparse   = 0x40
	arrayDeferred = 0x80
)

// arrayShape holds the values of an array's hook after the handle. A function that
// has no use for the last few leaves them out.
type arrayShape struct{ width, height, format, channels, depth, flags, levels uint64 }

func arrayCreator(objectType events.TypeID) handler {
	return func(t *translator, call *apis.Call, out *apis.Emitter) {
		var v [7]uint64
		copy(v[:], call.Values[1:])
		shape := arrayShape{v[0], v[1], v[2], v[3], v[4], v[5], v[6]}
		if shape.flags&(arraySparse|arrayDeferred) != 0 {
			// Its storage will be virtual memory, which is counted when that is made.
			t.allocate(call, out, objectType, events.KindNone, 0)
			return
		}
		size, known := shape.bytes()
		if !known && !call.Failed {
			out.Gap(events.GapUnknownSize, fmt.Sprintf("a CUDA array of format %#x", shape.format))
		}
		t.allocate(call, out, objectType, events.KindDevice, size)
	}
}

// bytes is the size of the elements of all levels, without the driver's padding.
func (s arrayShape) bytes() (total uint64, known bool) {
	blockBytes, side := s.block()
	width, height, depth, layers := s.width, max(s.height, 1), max(s.depth, 1), uint64(1)
	if s.flags&(arrayLayered|arrayCubemap) != 0 {
		depth, layers = 1, depth
	}
	levels := min(max(s.levels, 1), uint64(bits.Len64(width|height|depth)))
	for level := range levels {
		blocks := func(extent uint64) uint64 { return (max(extent>>level, 1)-1)/side + 1 }
		size := apis.Product(blocks(width), blocks(height), max(depth>>level, 1), layers, blockBytes)
		total += min(size, math.MaxUint64-total)
	}
	return total, blockBytes != 0
}

// block returns the bytes, or 0 if unknown, in a square of side by side elements.
func (s arrayShape) block() (bytes, side uint64) {
	switch s.format {
	case 0x01, 0x08, 0xc0, 0xc1, 0xc2, 0xc6, 0xc7, 0xc8: // 8-bit channels
		return s.channels, 1
	case 0x02, 0x09, 0x10, 0xc3, 0xc4, 0xc5, 0xc9, 0xca, 0xcb: // 16-bit channels
		return 2 * s.channels, 1
	case 0x03, 0x0a, 0x20: // 32-bit channels
		return 4 * s.channels, 1
	case 0x50: // 10, 10, 10 and 2 bits
		return 4, 1
	case 0x91, 0x92, 0x97, 0x98: // BC1 and BC4
		return 8, 4
	case 0x93, 0x94, 0x95, 0x96, 0x99, 0x9a, 0x9b, 0x9c, 0x9d, 0x9e: // the other compressed formats
		return 16, 4
	}
	return 0, 1
}
