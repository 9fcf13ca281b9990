package debuginfo

import (
	"cmp"
	"path"
	"slices"
	"sort"

	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

// lineTable is a unit's source positions. Names stay in the file until they are asked for.
type lineTable struct {
	directories, files []pathEntry
	rows               []lineRow // by address
}

type pathEntry struct {
	name      value
	directory uint64
}

type lineRow struct {
	span
	file, line uint32
}

// lineProgram is the state machine of .debug_line.
type lineProgram struct {
	stride    uint64 // the shortest instruction
	lineBase  int64
	lineRange byte
	arguments []byte // how many each standard operation takes

	address    uint64
	file, line uint32
	// previous is the last row of the sequence under way, if started.
	previous           lineRow
	started, discarded bool
	rows               []lineRow
}

// The operations (DW_LNS_* and DW_LNE_*) that move the position.
const (
	lineExtended     = 0
	lineCopy         = 1
	lineAdvance      = 2
	lineAdvanceLine  = 3
	lineSetFile      = 4
	lineConstAdvance = 8
	lineFixedAdvance = 9

	lineEndSequence = 1
	lineSetAddress  = 2
)

func (d *Info) readLines(u *unit) (table lineTable) {
	if u.root[attrLines].class != constant {
		return table
	}
	in := d.read(d.lines, u.root[attrLines].number, 12)
	length, offsetBytes := readLength(in)
	in = d.read(d.lines, in.Position, min(length, maxUnitBytes))
	version := in.Unsigned(2)
	if version >= 5 {
		in.Take(2) // the sizes of an address and a segment
	}
	headerBytes := in.Unsigned(offsetBytes)
	header := &cursor.Cursor{Position: in.Position}
	header.Data = in.Take(headerBytes)
	stride := uint64(header.Byte())
	header.Take(1) // whether rows are statements
	if version >= 4 {
		header.Take(1) // and before that, the operations in an instruction
	}
	program := lineProgram{stride: stride, lineBase: header.Signed(1), lineRange: header.Byte(), file: 1, line: 1}
	program.arguments = header.Take(uint64(header.Byte()) - 1)
	if version >= 5 {
		table.directories, table.files = d.readPaths(header, offsetBytes), d.readPaths(header, offsetBytes)
	} else {
		table.directories, table.files = d.readOldPaths(header, false), d.readOldPaths(header, true)
	}
	if header.Bad || program.lineRange == 0 {
		return lineTable{}
	}
	for len(in.Data) > 0 && d.items+len(program.rows) < maxItems && d.spend(1) {
		program.step(in)
	}
	table.rows = program.rows
	d.items += len(table.rows)
	slices.SortFunc(table.rows, func(a, b lineRow) int { return cmp.Compare(a.low, b.low) })
	return table
}

func (d *Info) readPaths(in *cursor.Cursor, offsetBytes uint64) (paths []pathEntry) {
	const contentPath, contentDirectory = 1, 2
	contents := make([]uint64, in.Byte())
	encodings := make([]form, len(contents))
	for i := range contents {
		contents[i], encodings[i] = in.ULEB(), forms[in.ULEB()]
	}
	for count := in.ULEB(); count > 0 && !in.Bad && d.spend(len(contents)) && d.keep(); count-- {
		var entry pathEntry
		for i, content := range contents {
			switch v := encodings[i].read(in, offsetBytes); content {
			case contentPath:
				entry.name = v
			case contentDirectory:
				entry.directory = v.number
			}
		}
		paths = append(paths, entry)
	}
	return paths
}

// readOldPaths reads a list of DWARF 2 to 4, which counts from 1.
func (d *Info) readOldPaths(in *cursor.Cursor, files bool) []pathEntry {
	paths := make([]pathEntry, 1)
	for d.keep() {
		entry := pathEntry{name: value{inlineText, in.Position}}
		if len(in.Text()) == 0 {
			break
		}
		if files {
			entry.directory, _, _ = in.ULEB(), in.ULEB(), in.ULEB() // then its time and size
		}
		paths = append(paths, entry)
	}
	return paths
}

func (p *lineProgram) step(in *cursor.Cursor) {
	firstSpecial := len(p.arguments) + 1
	switch op := int(in.Byte()); {
	case op >= firstSpecial:
		p.address += p.stride * uint64((op-firstSpecial)/int(p.lineRange))
		p.line += uint32(p.lineBase + int64((op-firstSpecial)%int(p.lineRange)))
		p.addRow()
	case op == lineExtended:
		p.extended(&cursor.Cursor{Data: in.Block()})
	case op == lineCopy:
		p.addRow()
	case op == lineAdvance:
		p.address += p.stride * in.ULEB()
	case op == lineAdvanceLine:
		p.line += uint32(in.SLEB())
	case op == lineSetFile:
		p.file = uint32(in.ULEB())
	case op == lineConstAdvance:
		p.address += p.stride * uint64((255-firstSpecial)/int(p.lineRange))
	case op == lineFixedAdvance:
		p.address += in.Unsigned(2)
	default:
		for range p.arguments[op-1] {
			in.ULEB()
		}
	}
}

func (p *lineProgram) extended(in *cursor.Cursor) {
	switch in.Byte() {
	case lineEndSequence:
		p.addRow()
		p.address, p.file, p.line, p.started = 0, 1, 1, false
	case lineSetAddress:
		p.address = in.Unsigned(8)
	}
}

func (p *lineProgram) addRow() {
	if !p.started {
		p.started, p.discarded = true, isDiscarded(p.address)
	} else if !p.discarded && p.address > p.previous.low {
		p.previous.high = p.address
		p.rows = append(p.rows, p.previous)
	}
	p.previous = lineRow{span{low: p.address}, p.file, p.line}
}

func (d *Info) position(u *unit, address uint64) (file string, line int) {
	rows := u.lines.rows
	i := sort.Search(len(rows), func(i int) bool { return rows[i].low > address }) - 1
	if i < 0 || !rows[i].holds(address) {
		return "", 0
	}
	return d.fileName(u, uint64(rows[i].file)), int(rows[i].line)
}

func (d *Info) fileName(u *unit, index uint64) string {
	if index >= uint64(len(u.lines.files)) {
		return ""
	}
	file := u.lines.files[index]
	name := d.text(u, d.lines, file.name)
	if name == "" {
		return ""
	}
	if !path.IsAbs(name) && file.directory < uint64(len(u.lines.directories)) {
		name = path.Join(d.text(u, d.lines, u.lines.directories[file.directory].name), name)
	}
	// From DWARF 5, directory 0 is the unit's own.
	if !path.IsAbs(name) && (u.version < 5 || file.directory != 0) {
		name = path.Join(d.text(u, d.info, u.root[attrDirectory]), name)
	}
	return name
}
