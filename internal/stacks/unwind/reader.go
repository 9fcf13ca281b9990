package unwind

import (
	"bytes"
	"encoding/binary"
)

// reader decodes DWARF's primitive values. After a read past the end it is bad, and
// gives zeros.
type reader struct {
	data    []byte
	address uint64 // of data[0], for relative pointers
	bad     bool
}

func (r *reader) fail() {
	r.data, r.bad = nil, true
}

func (r *reader) take(size uint64) []byte {
	if size > uint64(len(r.data)) {
		r.fail()
		return nil
	}
	taken := r.data[:size]
	r.data, r.address = r.data[size:], r.address+size
	return taken
}

func (r *reader) unsigned(size uint64) uint64 {
	var word [8]byte
	copy(word[:], r.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (r *reader) signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(r.unsigned(size)<<unused) >> unused
}

func (r *reader) byte() byte { return byte(r.unsigned(1)) }

func (r *reader) leb() (value uint64, bits uint) {
	for {
		next := r.byte()
		value |= uint64(next&0x7f) << bits
		if bits += 7; next < 0x80 {
			return value, bits
		}
	}
}

func (r *reader) uleb() uint64 {
	value, _ := r.leb()
	return value
}

func (r *reader) sleb() int64 {
	value, bits := r.leb()
	unused := 64 - min(bits, 64)
	return int64(value<<unused) >> unused
}

func (r *reader) block() []byte { return r.take(r.uleb()) }

func (r *reader) text() string {
	text := r.take(uint64(bytes.IndexByte(r.data, 0)))
	r.take(1)
	return string(text)
}

// The encodings of pointers (DW_EH_PE_*).
const (
	encodingFormat   = 0x0f
	encodingBase     = 0x70
	encodingRelative = 0x10
	encodingTable    = 0x3b // four signed bytes from the start of .eh_frame_hdr
)

func (r *reader) pointer(encoding byte) uint64 {
	var base uint64
	switch encoding & encodingBase {
	case 0:
	case encodingRelative:
		base = r.address
	default:
		r.fail()
	}
	switch format := encoding & encodingFormat; format {
	case 0x00:
		return base + r.unsigned(8)
	case 0x01:
		return base + r.uleb()
	case 0x02, 0x03, 0x04:
		return base + r.unsigned(1<<(format-1))
	case 0x09:
		return base + uint64(r.sleb())
	case 0x0a, 0x0b, 0x0c:
		return base + uint64(r.signed(1<<(format-9)))
	}
	r.fail()
	return 0
}
