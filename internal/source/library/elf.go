package library

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
)

// Limits on what is read of a file, each far above that of any real library.
const (
	maxNameBytes     = 64 << 20
	maxDynamicBytes  = 64 << 10
	maxFunctionBytes = 256 << 10
	maxNameLength    = 256
)

// image is the dynamic part of an ELF file.
type image struct {
	*elffile.File
	symbols, names *elffile.Section
}

var errNoSymbols = errors.New("it has no table of dynamic symbols")

func openImage(reader io.ReaderAt) (*image, error) {
	file, err := elffile.Open(reader, math.MaxInt64)
	if err != nil {
		return nil, fmt.Errorf("it is not a sound ELF file: %w", err)
	}
	if file.Machine != machine {
		return nil, fmt.Errorf("it is not built for %s", machineName)
	}
	if file.SectionsErr != nil {
		return nil, fmt.Errorf("its section headers are damaged or cut off: %w", file.SectionsErr)
	}
	m := &image{File: file, symbols: file.SectionOfType(elf.SHT_DYNSYM)}
	if m.symbols == nil || m.symbols.Size == 0 || file.SectionAt(m.symbols.Link) == nil {
		return nil, errNoSymbols
	}
	if m.names = file.SectionAt(m.symbols.Link); max(m.symbols.Size, m.names.Size) > maxNameBytes {
		return nil, fmt.Errorf("its symbol tables exceed the limit of %d MiB", maxNameBytes>>20)
	}
	return m, nil
}

func (m *image) read(offset, size uint64) ([]byte, error) {
	data, err := m.Bytes(offset, size)
	if err != nil {
		return nil, fmt.Errorf("it is cut off: %w", err)
	}
	return data, nil
}

// symbolTable is the file's dynamic symbols, read whole.
type symbolTable struct{ entries, names []byte }

func (m *image) readSymbols() (symbolTable, error) {
	entries, entriesErr := m.read(m.symbols.Off, m.symbols.Size)
	names, namesErr := m.read(m.names.Off, m.names.Size)
	if entriesErr != nil {
		return symbolTable{}, entriesErr
	}
	return symbolTable{entries, names}, namesErr
}

func (t symbolTable) name(offset uint64) []byte {
	if offset >= uint64(len(t.names)) {
		return nil
	}
	name := t.names[offset:]
	name, _, _ = bytes.Cut(name[:min(len(name), maxNameLength)], []byte{0})
	return name
}

type symbol struct {
	name          []byte
	address, size uint64
	imported      bool
}

// functions yields the functions that the file exports, and all that it imports.
func (t symbolTable) functions(yield func(symbol) bool) {
	for entry := range elffile.DecodeSymbols(t.entries) {
		imported := elf.SectionIndex(entry.Shndx) == elf.SHN_UNDEF
		if (imported || elf.ST_TYPE(entry.Info) == elf.STT_FUNC) && !yield(symbol{t.name(uint64(entry.Name)), entry.Value, entry.Size, imported}) {
			return
		}
	}
}

// soName returns the name that the library gives itself. A program has none.
func (m *image) soName(table symbolTable) string {
	entries, _ := m.Data(m.SectionOfType(elf.SHT_DYNAMIC), maxDynamicBytes)
	for ; len(entries) >= 16; entries = entries[16:] {
		if elf.DynTag(binary.LittleEndian.Uint64(entries)) == elf.DT_SONAME {
			return string(table.name(binary.LittleEndian.Uint64(entries[8:])))
		}
	}
	return ""
}

func (m *image) isProgram() bool {
	for _, segment := range m.Segments {
		if elf.ProgType(segment.Type) == elf.PT_INTERP {
			return true
		}
	}
	return false
}

// codeSegment returns the executable segment that holds an address.
func (m *image) codeSegment(address uint64) (elf.Prog64, bool) {
	for _, segment := range m.Segments {
		if elf.ProgType(segment.Type) == elf.PT_LOAD && elf.ProgFlag(segment.Flags)&elf.PF_X != 0 &&
			address >= segment.Vaddr && address-segment.Vaddr < segment.Filesz {
			return segment, true
		}
	}
	return elf.Prog64{}, false
}

// containsAny searches through a small window, since nearly every file on the
// machine passes here and nearly none matches.
func containsAny(source *io.SectionReader, needles [][]byte) (found bool, err error) {
	err = elffile.Search(source, needles, func(int, uint64) bool {
		found = true
		return false
	})
	if err != nil {
		return false, fmt.Errorf("it is cut off: %w", err)
	}
	return found, nil
}
