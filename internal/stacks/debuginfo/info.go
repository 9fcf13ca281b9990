// Package debuginfo finds the function, file, line and inlined calls at an address in
// DWARF 2 to 5.
//
// debug/dwarf cannot serve: it needs whole sections in memory, and it allocates whatever
// a count in the file asks for, so any user's program could end ours.
package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

const (
	// maxItems bounds the ranges, lines and the like that are kept for one file.
	maxItems  = 4 << 20
	itemBytes = 32
	maxUnits  = 1 << 17

	// maxSteps bounds all the work on one file, to some seconds.
	maxSteps     = 400 << 20
	costOfRead   = 64
	bytesPerStep = 64

	// MaxInlining is the most inlined calls that Frames returns.
	MaxInlining  = 64
	maxReference = 8
)

// Info reads a compilation unit only when an address falls in it. It is for one goroutine.
type Info struct {
	file *elffile.File

	info, abbreviations, lines, strings, lineStrings section
	stringOffsets, addresses, rangeLists, oldRanges  section

	units []*unit    // by offset
	spans []unitSpan // by address

	unpackedBytes, items, steps int
}

type unitSpan struct {
	span
	unit *unit
}

type unit struct {
	start, entries, end  uint64 // offsets in .debug_info
	version, offsetBytes uint64
	abbreviationsAt      uint64
	root                 entry
	base                 uint64 // of its range lists

	abbreviations map[uint64]abbreviation
	isRead        bool
	lines         lineTable
	scopes        []scope // outer ones first
}

// scope is one range of a function, or of an inlined call.
type scope struct {
	span
	entry   uint64
	inlined bool
}

// Open lists a file's compilation units.
func Open(file *elffile.File) *Info {
	d := &Info{file: file}
	if d.info = d.section(".debug_info"); d.info.header == nil && d.info.unpacked == nil {
		return d
	}
	d.abbreviations, d.lines = d.section(".debug_abbrev"), d.section(".debug_line")
	d.strings, d.lineStrings = d.section(".debug_str"), d.section(".debug_line_str")
	d.stringOffsets, d.addresses = d.section(".debug_str_offsets"), d.section(".debug_addr")
	d.rangeLists, d.oldRanges = d.section(".debug_rnglists"), d.section(".debug_ranges")
	for u := d.readUnit(0); u != nil && len(d.units) < maxUnits; u = d.readUnit(u.end) {
		d.units = append(d.units, u)
		for _, span := range d.ranges(u, &u.root) {
			if d.keep() {
				d.spans = append(d.spans, unitSpan{span, u})
			}
		}
	}
	slices.SortStableFunc(d.spans, func(a, b unitSpan) int { return cmp.Compare(a.low, b.low) })
	return d
}

// Size estimates the memory that is held.
func (d *Info) Size() int {
	const unitBytes = 400
	return d.unpackedBytes + d.items*itemBytes + len(d.units)*unitBytes
}

func (d *Info) exhausted() bool { return d.steps >= maxSteps || d.items >= maxItems }

func (d *Info) spend(steps int) bool {
	d.steps += steps
	return d.steps < maxSteps
}

func (d *Info) keep() bool {
	d.items++
	return d.items < maxItems
}

func (d *Info) readUnit(offset uint64) *unit {
	const longestHeader, skeleton, typeUnit = 64, 4, 2
	in := d.read(d.info, offset, longestHeader)
	u := &unit{start: offset}
	u.end, u.offsetBytes = readLength(in)
	u.end += in.Position
	var kind byte
	if u.version = in.Unsigned(2); u.version >= 5 {
		kind, _, u.abbreviationsAt = in.Byte(), in.Byte(), in.Unsigned(u.offsetBytes)
	} else {
		u.abbreviationsAt, _ = in.Unsigned(u.offsetBytes), in.Byte()
	}
	if kind == skeleton {
		in.Take(8)
	}
	if u.entries = in.Position; in.Bad || u.end < u.entries || u.version < 2 || u.version > 5 {
		return nil
	}
	if code := in.ULEB(); code != 0 && kind != typeUnit {
		table, _ := d.readAbbreviations(u, code)
		d.readGrowing(d.info, u.entries, func(in *cursor.Cursor) { d.readEntry(in, u, table, &u.root) })
		u.base = d.address(u, u.root[attrLow])
	}
	return u
}

// makeRoom forgets the units read so far, if they take half of the limit.
func (d *Info) makeRoom() {
	if d.items < maxItems/2 {
		return
	}
	for _, u := range d.units {
		u.abbreviations, u.isRead, u.lines, u.scopes = nil, false, lineTable{}, nil
	}
	d.items = len(d.spans)
}

func (d *Info) readScopes(u *unit) {
	table := d.abbreviationsOf(u)
	var e entry
	for in := d.read(d.info, u.entries, min(u.end-u.entries, maxUnitBytes)); len(in.Data) > 0 && d.spend(1); {
		offset := in.Position
		tag := d.readEntry(in, u, table, &e)
		if tag != dwarf.TagSubprogram && tag != dwarf.TagInlinedSubroutine {
			continue
		}
		for _, span := range d.ranges(u, &e) {
			if d.keep() {
				u.scopes = append(u.scopes, scope{span, offset, tag == dwarf.TagInlinedSubroutine})
			}
		}
	}
}

// Frames returns the functions at an address, innermost first, with names still mangled.
func (d *Info) Frames(address uint64) (frames []events.Frame) {
	i := sort.Search(len(d.spans), func(i int) bool { return d.spans[i].low > address }) - 1
	if i < 0 || !d.spans[i].holds(address) {
		return nil
	}
	u := d.spans[i].unit
	if !u.isRead {
		d.makeRoom()
		u.isRead, u.lines = true, d.readLines(u)
		d.readScopes(u)
	}
	var frame events.Frame
	frame.File, frame.Line = d.position(u, address)
	for _, scope := range slices.Backward(u.scopes) {
		if !scope.holds(address) {
			continue
		}
		e, _ := d.entryAt(scope.entry)
		frame.Function = d.name(u, e)
		if !scope.inlined || len(frames) == MaxInlining {
			break
		}
		frames = append(frames, frame)
		frame = events.Frame{File: d.fileName(u, e[attrCallFile].number), Line: int(uint32(e[attrCallLine].number))}
	}
	if d.exhausted() {
		return nil // what was read may be only a part
	}
	return append(frames, frame)
}

// IsMangled reports whether a name is C++'s or Rust's.
func IsMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R")
}

// name prefers a mangled name, for it has the namespace and class.
func (d *Info) name(u *unit, e *entry) (name string) {
	for range maxReference {
		if linked := d.text(u, d.info, e[attrLinkageName]); IsMangled(linked) {
			return linked
		}
		if name == "" {
			name = d.text(u, d.info, e[attrName])
		}
		switch origin := e[attrOrigin]; origin.class {
		case unitReference:
			e, u = d.entryAt(u.start + origin.number)
		case reference:
			e, u = d.entryAt(origin.number)
		default:
			return name
		}
	}
	return name
}
