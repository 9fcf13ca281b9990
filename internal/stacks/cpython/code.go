package cpython

import (
	"encoding/binary"
	"strings"
)

// Code is what names the frames of one code object.
type Code struct {
	Name, File string
	FirstLine  int
	Lines      []byte // co_linetable
	Globals    uint64 // the address of the dictionary that it ran in
}

// Line returns the source line of the instruction at a byte offset, or 0.
func (c *Code) Line(minor int, offset int64) int {
	switch {
	case offset < 0: // the frame has not started
		return c.FirstLine
	case minor == 10:
		return c.lineFromPairs(offset)
	}
	return c.lineFromLocations(offset)
}

// lineFromPairs reads 3.10's table: a length in bytes, then a change of line.
func (c *Code) lineFromPairs(offset int64) int {
	const noLine = -128
	line := c.FirstLine
	for table := c.Lines; len(table) >= 2; table = table[2:] {
		change := int8(table[1])
		if change != noLine {
			line += int(change)
		}
		if offset -= int64(table[0]); offset < 0 {
			if change == noLine {
				return 0
			}
			return line
		}
	}
	return 0
}

// lineFromLocations reads the table of 3.11 and later. Only an entry's first byte has
// its top bit set; it gives the entry's form, and the number of instructions covered.
func (c *Code) lineFromLocations(offset int64) int {
	const oneLine, noColumns, long, noLine = 10, 13, 14, 15
	line := c.FirstLine
	for i, head := range c.Lines {
		if head < 0x80 {
			continue
		}
		form := int(head >> 3 & 15)
		switch {
		case form == noColumns || form == long:
			line += signedVarint(c.Lines[i+1:])
		case form >= oneLine && form < noColumns:
			line += form - oneLine
		}
		if offset -= 2 * int64(head&7+1); offset < 0 {
			if form == noLine {
				return 0
			}
			return line
		}
	}
	return 0
}

func signedVarint(data []byte) int {
	const more, longest = 64, 6
	value := 0
	for i, next := range data[:min(len(data), longest)] {
		value |= int(next%more) << (6 * i)
		if next&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}

// Text decodes the characters of a str, which take 1, 2 or 4 bytes each.
func Text(data []byte, charBytes int) string {
	var text strings.Builder
	for ; charBytes > 0 && len(data) >= charBytes; data = data[charBytes:] {
		var char [4]byte
		copy(char[:], data[:charBytes])
		text.WriteRune(rune(binary.LittleEndian.Uint32(char[:])))
	}
	return text.String()
}

// IsShim reports whether the interpreter made the code up, as it does from 3.13 to check
// what __init__ returns. Tracebacks leave it out too.
func (c *Code) IsShim() bool { return c.Name == "__init__" && (c.File == c.Name || c.File == "<shim>") }
