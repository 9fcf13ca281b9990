// Package cursor decodes the primitive values of DWARF and .eh_frame.
package cursor

import (
	"bytes"
	"encoding/binary"
)

// Cursor reads on through Data. After a read past the end it is Bad, and gives zeros.
type Cursor struct {
	Data     []byte
	Position uint64 // of Data[0], as an address or an offset
	Bad      bool
}

// Fail ends the data.
func (c *Cursor) Fail() {
	c.Data, c.Bad = nil, true
}

// Take returns the next bytes.
func (c *Cursor) Take(size uint64) []byte {
	if size > uint64(len(c.Data)) {
		c.Fail()
		return nil
	}
	taken := c.Data[:size]
	c.Data, c.Position = c.Data[size:], c.Position+size
	return taken
}

// Unsigned reads a little-endian number of up to 8 bytes.
func (c *Cursor) Unsigned(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.Take(size))
	return binary.LittleEndian.Uint64(word[:])
}

// Signed is Unsigned, with the sign extended.
func (c *Cursor) Signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(c.Unsigned(size)<<unused) >> unused
}

// Byte reads one byte.
func (c *Cursor) Byte() byte {
	if taken := c.Take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (c *Cursor) leb() (value uint64, bits uint) {
	for {
		next := c.Byte()
		value |= uint64(next&0x7f) << bits
		if bits += 7; next < 0x80 {
			return value, bits
		}
	}
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	value, _ := c.leb()
	return value
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	value, bits := c.leb()
	unused := 64 - min(bits, 64)
	return int64(value<<unused) >> unused
}

// Block reads a length, and then so many bytes.
func (c *Cursor) Block() []byte { return c.Take(c.ULEB()) }

// Text reads up to a NUL, and skips that.
func (c *Cursor) Text() []byte {
	text := c.Take(uint64(bytes.IndexByte(c.Data, 0)))
	c.Take(1)
	return text
}
