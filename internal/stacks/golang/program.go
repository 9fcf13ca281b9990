// Package golang reads what every Go program carries, stripped or not: its table of
// functions and lines.
package golang

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sort"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
)

const (
	tableMagic    = 0xfffffff1 // since Go 1.20
	maxTableBytes = 128 << 20
	maxNameBytes  = 4096
)

// ErrNotGo says that a file has no table in a known format.
var ErrNotGo = errors.New("not a program built by Go 1.20 or later")

// Table is a program's pclntab. debug/gosym expands the whole of one, and trusts its counts.
type Table struct {
	text                                   uint64
	names, units, files, values, functions []byte
	count                                  int
}

// Is reports whether Go built a file.
func Is(file *elffile.File) bool { return file.Section(".go.buildinfo") != nil }

// Open reads a program's table.
func Open(file *elffile.File) (*Table, error) {
	const headerBytes = 72
	data, address := findTable(file)
	if len(data) < headerBytes || binary.LittleEndian.Uint32(data) != tableMagic {
		return nil, ErrNotGo
	}
	field := func(index int) uint64 { return binary.LittleEndian.Uint64(data[8+8*index:]) }
	part := func(index int) []byte { return data[min(field(index), uint64(len(data))):] }
	table := &Table{names: part(3), units: part(4), files: part(5), values: part(6), functions: part(7)}
	table.count = int(min(field(0), uint64(len(table.functions)/8)))
	if table.text = textStart(file, address); table.text == 0 {
		return nil, ErrNotGo
	}
	return table, nil
}

func findTable(file *elffile.File) (data []byte, address uint64) {
	header := []byte{0xf1, 0xff, 0xff, 0xff, 0, 0, instructionStep, 8}
	// The system's linker merges an older position-independent program's table into the last.
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"} {
		section := file.Section(name)
		data, _ := file.Data(section, maxTableBytes)
		if at := bytes.Index(data, header); at >= 0 {
			return data[at:], section.Addr + uint64(at)
		}
	}
	return nil, 0
}

// textStart finds the address that the table's own are relative to. Only the runtime's
// moduledata has it in all versions; that starts with the table's address.
func textStart(file *elffile.File, table uint64) uint64 {
	const textField = 176
	for _, name := range []string{".go.module", ".noptrdata"} {
		section := file.Section(name)
		data, _ := file.Data(section, maxTableBytes)
		if data != nil {
			relocate(file, section, data)
		}
		for ; len(data) >= textField+8; data = data[8:] {
			if binary.LittleEndian.Uint64(data) == table {
				return binary.LittleEndian.Uint64(data[textField:])
			}
		}
	}
	return 0
}

// relocate fills in the pointers that some linkers leave to the loader.
func relocate(file *elffile.File, section *elffile.Section, data []byte) {
	const entryBytes = 24
	order := binary.LittleEndian
	entries, _ := file.Data(file.Section(".rela.dyn"), maxTableBytes)
	for ; len(entries) >= entryBytes; entries = entries[entryBytes:] {
		at := order.Uint64(entries) - section.Addr
		if order.Uint32(entries[8:]) == relativeRelocation && at < uint64(len(data)) {
			copy(data[at:], entries[16:entryBytes])
		}
	}
}

// Size returns the bytes that the table keeps in memory.
func (t *Table) Size() int { return len(t.names) }

// word returns 0 beyond the end.
func word(data []byte, at uint64) uint64 {
	if at+4 > uint64(len(data)) {
		return 0
	}
	return uint64(binary.LittleEndian.Uint32(data[at:]))
}

func text(data []byte, at uint64) string {
	data = data[min(at, uint64(len(data))):]
	return elffile.CString(data[:min(len(data), maxNameBytes)])
}

// Fields of the runtime's _func.
const (
	funcName  = 4
	funcFiles = 20
	funcLines = 24
	funcUnit  = 32
)

func (t *Table) entry(index int) uint64 { return t.text + word(t.functions, 8*uint64(index)) }

func (t *Table) field(index int, field uint64) uint64 {
	return word(t.functions, word(t.functions, 8*uint64(index)+4)+field)
}

// Address returns where a function starts, or 0.
func (t *Table) Address(name string) uint64 {
	wanted := []byte(name + "\x00")
	for i := range t.count {
		if bytes.HasPrefix(t.names[min(t.field(i, funcName), uint64(len(t.names))):], wanted) {
			return t.entry(i)
		}
	}
	return 0
}

func (t *Table) search(address uint64) int {
	return sort.Search(t.count+1, func(i int) bool { return t.entry(i) > address }) - 1
}

func (t *Table) end(function uint64) uint64 { return t.entry(t.search(function) + 1) }

// Lookup names an address. In inlined code, the file and line are the inlined function's.
func (t *Table) Lookup(address uint64) (function, file string, line int) {
	i := t.search(address)
	if i < 0 || i == t.count {
		return "", "", 0
	}
	offset := address - t.entry(i)
	if index := t.value(t.field(i, funcFiles), offset); index >= 0 {
		file = text(t.files, word(t.units, 4*(t.field(i, funcUnit)+uint64(index))))
	}
	return text(t.names, t.field(i, funcName)), file, max(t.value(t.field(i, funcLines), offset), 0)
}

// value reads a table of changes to a value and the bytes of code that each holds for.
func (t *Table) value(table, offset uint64) int {
	if table == 0 {
		return -1
	}
	data := t.values[min(table, uint64(len(t.values))):]
	for value, end := int64(-1), uint64(0); ; {
		change, n := binary.Varint(data)
		if n <= 0 || (change == 0 && end > 0) {
			return -1
		}
		span, m := binary.Uvarint(data[n:])
		if m <= 0 {
			return -1
		}
		if data, value, end = data[n+m:], value+change, end+span*instructionStep; offset < end {
			return int(int32(value))
		}
	}
}
