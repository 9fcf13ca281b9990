package unwind

import "github.com/gpumemtop/gpumemtop/internal/stacks/cursor"

// The encodings of pointers (DW_EH_PE_*).
const (
	encodingFormat   = 0x0f
	encodingBase     = 0x70
	encodingRelative = 0x10
	encodingTable    = 0x3b // four signed bytes from the start of .eh_frame_hdr
)

func readPointer(r *cursor.Cursor, encoding byte) uint64 {
	var base uint64
	switch encoding & encodingBase {
	case 0:
	case encodingRelative:
		base = r.Position
	default:
		r.Fail()
	}
	switch format := encoding & encodingFormat; format {
	case 0x00:
		return base + r.Unsigned(8)
	case 0x01:
		return base + r.ULEB()
	case 0x02, 0x03, 0x04:
		return base + r.Unsigned(1<<(format-1))
	case 0x09:
		return base + uint64(r.SLEB())
	case 0x0a, 0x0b, 0x0c:
		return base + uint64(r.Signed(1<<(format-9)))
	}
	r.Fail()
	return 0
}
