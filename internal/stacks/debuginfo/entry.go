package debuginfo

import (
	"debug/dwarf"
	"sort"

	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

// attribute numbers the few attributes that we need.
type attribute uint8

const (
	attrIgnored attribute = iota
	attrName
	attrLinkageName
	attrLow
	attrHigh
	attrRanges
	attrOrigin
	attrCallFile
	attrCallLine
	attrLines
	attrDirectory
	attrStringsBase
	attrAddressesBase
	attrRangesBase
	attributeCount
)

const mipsLinkageName dwarf.Attr = 0x2007 // what GCC writes before DWARF 4

var attributes = map[dwarf.Attr]attribute{
	dwarf.AttrName: attrName, dwarf.AttrLinkageName: attrLinkageName, mipsLinkageName: attrLinkageName,
	dwarf.AttrLowpc: attrLow, dwarf.AttrHighpc: attrHigh, dwarf.AttrRanges: attrRanges,
	dwarf.AttrAbstractOrigin: attrOrigin, dwarf.AttrSpecification: attrOrigin,
	dwarf.AttrCallFile: attrCallFile, dwarf.AttrCallLine: attrCallLine,
	dwarf.AttrStmtList: attrLines, dwarf.AttrCompDir: attrDirectory,
	dwarf.AttrStrOffsetsBase: attrStringsBase, dwarf.AttrAddrBase: attrAddressesBase, dwarf.AttrRnglistsBase: attrRangesBase,
}

// entry is a debugging information entry.
type entry [attributeCount]value

type abbreviation struct {
	tag    dwarf.Tag
	fields []field
}

type field struct {
	form
	attribute attribute
	implicit  int64
}

// maxFields bounds one table of abbreviations.
const maxFields = 1 << 18

// readAbbreviations reads a unit's table or, if only is not 0, just that code.
func (d *Info) readAbbreviations(u *unit, only uint64) (table map[uint64]abbreviation, fields int) {
	d.readGrowing(d.abbreviations, u.abbreviationsAt, func(in *cursor.Cursor) {
		table, fields = map[uint64]abbreviation{}, 0
		for code := in.ULEB(); code != 0 && fields < maxFields; code = in.ULEB() {
			wanted, usable := only == 0 || code == only, true
			a := abbreviation{tag: dwarf.Tag(in.ULEB())}
			in.Byte() // whether it has children
			for fields++; d.spend(1) && fields < maxFields; fields++ {
				name, code := in.ULEB(), in.ULEB()
				var f field
				if code == 0 {
					break
				} else if code == formImplicit {
					f.implicit = in.SLEB()
				}
				if wanted && usable {
					f.attribute = attributes[dwarf.Attr(name)]
					f.form, usable = forms[code]
					a.fields = append(a.fields, f)
				}
			}
			if wanted && usable {
				table[code] = a
			}
			if code == only {
				return
			}
		}
	})
	return table, fields
}

// readEntry returns tag 0 for the end of a list of children, or of the data.
func (d *Info) readEntry(in *cursor.Cursor, u *unit, table map[uint64]abbreviation, e *entry) dwarf.Tag {
	code := in.ULEB()
	if code == 0 {
		return 0
	}
	a, known := table[code]
	if !known || !d.spend(1+len(a.fields)) {
		in.Fail()
		return 0
	}
	*e = entry{}
	for _, f := range a.fields {
		v := f.read(in, u.offsetBytes)
		v.number += uint64(f.implicit)
		e[f.attribute] = v
	}
	return a.tag
}

// entryAt returns the entry at an offset of .debug_info, and its unit.
func (d *Info) entryAt(offset uint64) (*entry, *unit) {
	e := new(entry)
	i := sort.Search(len(d.units), func(i int) bool { return d.units[i].end > offset })
	if i == len(d.units) {
		return e, new(unit)
	}
	u := d.units[i]
	table := d.abbreviationsOf(u)
	d.readGrowing(d.info, offset, func(in *cursor.Cursor) { d.readEntry(in, u, table, e) })
	return e, u
}

func (d *Info) abbreviationsOf(u *unit) map[uint64]abbreviation {
	if u.abbreviations == nil && !d.exhausted() {
		var fields int
		u.abbreviations, fields = d.readAbbreviations(u, 0)
		d.items += fields
	}
	return u.abbreviations
}
