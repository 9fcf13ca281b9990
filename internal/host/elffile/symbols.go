package elffile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

const (
	maxSymbols        = 2 << 20
	maxExportedNames  = 32 << 20
	maxSymbolNameSize = 4096
)

// symbols yields the defined symbols of a table, reading a part of it at a time.
func (f *File) symbols(table *Section) iter.Seq[elf.Sym64] {
	const batch = 4096 * elf.Sym64Size
	return func(yield func(elf.Sym64) bool) {
		size := min(table.Size, maxSymbols*elf.Sym64Size)
		for at := uint64(0); at < size; at += batch {
			data, err := f.Bytes(table.Off+at, min(batch, size-at))
			if err != nil {
				return
			}
			for ; len(data) >= elf.Sym64Size; data = data[elf.Sym64Size:] {
				order := binary.LittleEndian
				symbol := elf.Sym64{
					Name: order.Uint32(data), Info: data[4], Shndx: order.Uint16(data[6:]),
					Value: order.Uint64(data[8:]), Size: order.Uint64(data[16:]),
				}
				if elf.SectionIndex(symbol.Shndx) != elf.SHN_UNDEF && !yield(symbol) {
					return
				}
			}
		}
	}
}

// Exports returns the addresses of those of the names that the file exports.
func (f *File) Exports(wanted ...string) map[string]uint64 {
	table := f.Section(".dynsym")
	if table == nil {
		return nil
	}
	names, _ := f.Data(f.SectionAt(table.Link), maxExportedNames)
	found := map[string]uint64{}
	if !slices.ContainsFunc(wanted, func(name string) bool { return bytes.Contains(names, []byte(name)) }) {
		return found
	}
	for symbol := range f.symbols(table) {
		rest := names[min(int(symbol.Name), len(names)):]
		for _, name := range wanted {
			if len(rest) > len(name) && rest[len(name)] == 0 && string(rest[:len(name)]) == name {
				found[name] = symbol.Value
			}
		}
	}
	return found
}

// Functions is a symbol table by address. The names stay in the file.
type Functions struct {
	file    *File
	names   *Section
	entries []function
}

type function struct {
	address    uint64
	size, name uint32
}

// Functions indexes ".symtab" or ".dynsym". A missing table is empty.
func (f *File) Functions(section string) *Functions {
	functions := &Functions{file: f}
	table := f.Section(section)
	if table == nil {
		return functions
	}
	if functions.names = f.SectionAt(table.Link); functions.names == nil {
		return functions
	}
	for symbol := range f.symbols(table) {
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && symbol.Size > 0 {
			functions.entries = append(functions.entries, function{symbol.Value, uint32(symbol.Size), symbol.Name})
		}
	}
	slices.SortFunc(functions.entries, func(a, b function) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.name, b.name))
	})
	return functions
}

// Len returns the number of functions.
func (t *Functions) Len() int { return len(t.entries) }

// Name returns the function that contains an address, or "". It is never one that
// merely lies before it, as the exports of a stripped library do.
func (t *Functions) Name(address uint64) string {
	i := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].address > address }) - 1
	if i < 0 {
		return ""
	}
	entry := t.entries[i]
	if address-entry.address >= uint64(entry.size) || uint64(entry.name) >= t.names.Size {
		return ""
	}
	name, _ := t.file.Bytes(t.names.Off+uint64(entry.name), min(maxSymbolNameSize, t.names.Size-uint64(entry.name)))
	return CString(name)
}
