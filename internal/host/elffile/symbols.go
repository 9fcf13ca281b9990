package elffile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"io"
	"iter"
	"slices"
	"sort"
	"strings"
)

const (
	maxSymbols        = 4 << 20
	maxSymbolNameSize = 4096
	maxNameBytes      = 1 << 30 // of a table that is searched
	maxNamePlaces     = 1 << 16
)

// Symbol is where a function or variable is linked.
type Symbol struct{ Address, Size uint64 }

// symbols yields the entries of a symbol table, reading a part of it at a time.
func (f *File) symbols(table *Section) iter.Seq[elf.Sym64] {
	const batch = 4096 * elf.Sym64Size
	return func(yield func(elf.Sym64) bool) {
		size := min(table.Size, maxSymbols*elf.Sym64Size)
		for at := uint64(0); at < size; at += batch {
			data, err := f.Bytes(table.Off+at, min(batch, size-at))
			if err != nil {
				return
			}
			for symbol := range DecodeSymbols(data) {
				if !yield(symbol) {
					return
				}
			}
		}
	}
}

// DecodeSymbols yields the entries of a symbol table that has been read.
func DecodeSymbols(table []byte) iter.Seq[elf.Sym64] {
	return func(yield func(elf.Sym64) bool) {
		for data, order := table, binary.LittleEndian; len(data) >= elf.Sym64Size; data = data[elf.Sym64Size:] {
			symbol := elf.Sym64{
				Name: order.Uint32(data), Info: data[4], Shndx: order.Uint16(data[6:]),
				Value: order.Uint64(data[8:]), Size: order.Uint64(data[16:]),
			}
			if !yield(symbol) {
				return
			}
		}
	}
}

func isDefined(symbol elf.Sym64) bool { return elf.SectionIndex(symbol.Shndx) != elf.SHN_UNDEF }

// Search passes found each place where one of the needles starts, until it
// returns false. It holds only a small window of the source.
func Search(source *io.SectionReader, needles [][]byte, found func(needle int, place uint64) bool) error {
	const window = 64 << 10
	size, overlap := uint64(source.Size()), 0
	for _, needle := range needles {
		overlap = max(overlap, len(needle))
	}
	buffer := make([]byte, min(uint64(window+overlap), size))
	for at := uint64(0); at < size; at += window {
		data := buffer[:min(uint64(len(buffer)), size-at)]
		if n, err := source.ReadAt(data, int64(at)); n < len(data) {
			return err
		}
		for i, needle := range needles {
			for from := 0; from < len(data); from++ {
				index := bytes.Index(data[from:], needle)
				if from += index; index < 0 || from >= window {
					break
				}
				if !found(i, at+uint64(from)) {
					return nil
				}
			}
		}
	}
	return nil
}

// FindFunctions looks for a few functions in ".symtab" or ".dynsym", without holding the
// table. A name that ends in "*" stands for the largest function that begins so.
func (f *File) FindFunctions(section string, names ...string) map[string]Symbol {
	return f.find(section, names, func(symbol elf.Sym64) bool { return elf.ST_TYPE(symbol.Info) == elf.STT_FUNC })
}

// Exports returns the addresses of those of the names that the file exports.
func (f *File) Exports(names ...string) map[string]uint64 {
	addresses := map[string]uint64{}
	for name, symbol := range f.find(".dynsym", names, isDefined) {
		addresses[name] = symbol.Address
	}
	return addresses
}

func (f *File) find(section string, names []string, wanted func(elf.Sym64) bool) map[string]Symbol {
	table := f.Section(section)
	if table == nil || f.SectionAt(table.Link) == nil {
		return nil
	}
	needles := make([][]byte, len(names))
	for i, name := range names {
		needles[i] = []byte(strings.TrimSuffix(name+"\x00", "*\x00"))
	}
	texts, places := f.SectionAt(table.Link), map[uint32]string{}
	// What cannot be read is not found.
	_ = Search(f.Reader(texts, maxNameBytes), needles, func(needle int, place uint64) bool {
		places[uint32(place)] = names[needle]
		return len(places) < maxNamePlaces
	})
	if len(places) == 0 {
		return nil
	}
	found := map[string]Symbol{}
	for symbol := range f.symbols(table) {
		if name, named := places[symbol.Name]; named && isDefined(symbol) && wanted(symbol) && symbol.Size >= found[name].Size {
			found[name] = Symbol{symbol.Value, symbol.Size}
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
		if elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && isDefined(symbol) && symbol.Size > 0 {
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
