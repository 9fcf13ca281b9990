package debuginfo

import (
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

// class says what an attribute's number means.
type class uint8

const (
	absent class = iota
	constant
	address
	addressIndex
	inlineText // at that offset of the section being read
	textOffset
	lineTextOffset
	textIndex
	unitReference
	reference
	listIndex
)

type value struct {
	class  class
	number uint64
}

// Sizes that are not a number of bytes.
const (
	sizeULEB = 100 + iota
	sizeSLEB
	sizeOffset
	sizeText
)

// form says how a value is encoded. A block's size is that of its length.
type form struct {
	class   class
	size    uint8
	isBlock bool
}

const (
	formImplicit = 0x21
)

// forms has each DW_FORM_*. Those that point into other files are skipped as absent.
var forms = map[uint64]form{
	0x01: {class: address, size: 8},
	0x03: {size: 2, isBlock: true}, 0x04: {size: 4, isBlock: true}, 0x09: {size: sizeULEB, isBlock: true},
	0x0a: {size: 1, isBlock: true}, 0x18: {size: sizeULEB, isBlock: true},
	0x05: {class: constant, size: 2}, 0x06: {class: constant, size: 4}, 0x07: {class: constant, size: 8},
	0x0b: {class: constant, size: 1}, 0x0d: {class: constant, size: sizeSLEB}, 0x0f: {class: constant, size: sizeULEB},
	0x17: {class: constant, size: sizeOffset}, formImplicit: {class: constant},
	0x08: {class: inlineText, size: sizeText}, 0x0e: {class: textOffset, size: sizeOffset},
	0x1f: {class: lineTextOffset, size: sizeOffset},
	0x10: {class: reference, size: sizeOffset},
	0x11: {class: unitReference, size: 1}, 0x12: {class: unitReference, size: 2}, 0x13: {class: unitReference, size: 4},
	0x14: {class: unitReference, size: 8}, 0x15: {class: unitReference, size: sizeULEB},
	0x1a: {class: textIndex, size: sizeULEB}, 0x25: {class: textIndex, size: 1}, 0x26: {class: textIndex, size: 2},
	0x27: {class: textIndex, size: 3}, 0x28: {class: textIndex, size: 4},
	0x1b: {class: addressIndex, size: sizeULEB}, 0x29: {class: addressIndex, size: 1}, 0x2a: {class: addressIndex, size: 2},
	0x2b: {class: addressIndex, size: 3}, 0x2c: {class: addressIndex, size: 4},
	0x23: {class: listIndex, size: sizeULEB},
	0x0c: {size: 1}, 0x19: {}, 0x1c: {size: 4}, 0x1d: {size: sizeOffset}, 0x1e: {size: 16}, 0x20: {size: 8},
	0x22: {size: sizeULEB}, 0x24: {size: 8},
	0x1f01: {size: sizeULEB}, 0x1f02: {size: sizeULEB}, 0x1f20: {size: sizeOffset}, 0x1f21: {size: sizeOffset},
}

func (f form) read(in *cursor.Cursor, offsetBytes uint64) value {
	v := value{class: f.class}
	switch f.size {
	case sizeULEB:
		v.number = in.ULEB()
	case sizeSLEB:
		v.number = uint64(in.SLEB())
	case sizeOffset:
		v.number = in.Unsigned(offsetBytes)
	case sizeText:
		v.number = in.Position
		in.Text()
	default:
		v.number = in.Unsigned(uint64(f.size))
	}
	if f.isBlock {
		in.Take(v.number)
	}
	return v
}

// text returns a string that was read from the section within.
func (d *Info) text(u *unit, within section, v value) string {
	switch v.class {
	case inlineText:
	case textOffset:
		within = d.strings
	case lineTextOffset:
		within = d.lineStrings
	case textIndex:
		within, v.number = d.strings, d.element(d.stringOffsets, u.root[attrStringsBase].number, v.number, u.offsetBytes)
	default:
		return ""
	}
	return elffile.CString(d.read(within, v.number, maxTextBytes).Data)
}

func (d *Info) address(u *unit, v value) uint64 {
	if v.class == addressIndex {
		return d.element(d.addresses, u.root[attrAddressesBase].number, v.number, 8)
	}
	return v.number
}

func (d *Info) element(table section, base, index, size uint64) uint64 {
	return d.read(table, base+index*size, size).Unsigned(size)
}
