package debuginfo

import (
	"math"

	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

const maxRanges = 1 << 18 // of one entry

type span struct{ low, high uint64 }

func (s span) holds(address uint64) bool { return address >= s.low && address < s.high }

// isDiscarded knows where linkers put code that they have dropped.
func isDiscarded(address uint64) bool { return address <= 1 || address >= math.MaxUint64-1 }

// The kinds of entry in .debug_rnglists (DW_RLE_*).
const (
	rangesBaseIndex = 1 + iota
	rangesIndexes
	rangesIndexLength
	rangesOffsets
	rangesBase
	rangesAddresses
	rangesAddressLength
)

type rangeList struct {
	spans []span
	base  uint64
}

func (l *rangeList) add(low, high uint64) {
	if !isDiscarded(low) && high > low {
		l.spans = append(l.spans, span{low, high})
	}
}

// ranges returns the code that an entry covers.
func (d *Info) ranges(u *unit, e *entry) []span {
	var list rangeList
	switch at := e[attrRanges]; {
	case at.class == absent && e[attrHigh].class == constant:
		low := d.address(u, e[attrLow])
		list.add(low, low+e[attrHigh].number)
	case at.class == absent:
		list.add(d.address(u, e[attrLow]), d.address(u, e[attrHigh]))
	default:
		within, step := d.rangeLists, d.readRange
		if u.version < 5 {
			within, step = d.oldRanges, readOldRange
		}
		if base := u.root[attrRangesBase].number; at.class == listIndex {
			at.number = base + d.element(within, base, at.number, u.offsetBytes)
		}
		d.readGrowing(within, at.number, func(in *cursor.Cursor) {
			list = rangeList{base: u.base}
			for more := true; more && len(list.spans) < maxRanges && d.spend(1); {
				more = step(in, u, &list)
			}
		})
	}
	return list.spans
}

func readOldRange(in *cursor.Cursor, _ *unit, list *rangeList) (more bool) {
	low, high := in.Unsigned(8), in.Unsigned(8)
	if low == math.MaxUint64 {
		list.base = high
	} else {
		list.add(list.base+low, list.base+high)
	}
	return low|high != 0
}

func (d *Info) readRange(in *cursor.Cursor, u *unit, list *rangeList) (more bool) {
	indexed := func() uint64 { return d.address(u, value{addressIndex, in.ULEB()}) }
	switch in.Byte() {
	case rangesBaseIndex:
		list.base = indexed()
	case rangesIndexes:
		list.add(indexed(), indexed())
	case rangesIndexLength:
		low := indexed()
		list.add(low, low+in.ULEB())
	case rangesOffsets:
		if low, high := in.ULEB(), in.ULEB(); list.base == u.base || !isDiscarded(list.base) {
			list.add(list.base+low, list.base+high)
		}
	case rangesBase:
		list.base = in.Unsigned(8)
	case rangesAddresses:
		list.add(in.Unsigned(8), in.Unsigned(8))
	case rangesAddressLength:
		low := in.Unsigned(8)
		list.add(low, low+in.ULEB())
	default:
		return false
	}
	return true
}
