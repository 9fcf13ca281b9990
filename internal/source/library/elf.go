package library

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Limits on what is read of a file, each far above that of any real library.
const (
	maxHeaders       = 4096
	maxNameBytes     = 64 << 20
	maxSymbolBytes   = 64 << 20
	maxDynamicBytes  = 64 << 10
	maxFunctionBytes = 256 << 10
	maxNameLength    = 256
)

// image is the dynamic part of an ELF file. debug/elf is not used, because it
// reads and decompresses tables of any size just to open a file.
type image struct {
	io.ReaderAt
	header                  elf.Header64
	segments                []elf.Prog64
	symbols, names, dynamic elf.Section64
}

var errNoSymbols = errors.New("it has no table of dynamic symbols")

func openImage(file io.ReaderAt) (*image, error) {
	m := &image{ReaderAt: file}
	if err := binary.Read(io.NewSectionReader(file, 0, 64), binary.LittleEndian, &m.header); err != nil {
		return nil, fmt.Errorf("it is too short for an ELF file: %w", err)
	}
	if string(m.header.Ident[:4]) != elf.ELFMAG {
		return nil, errors.New("it is not an ELF file")
	}
	if elf.Class(m.header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Machine(m.header.Machine) != machine {
		return nil, fmt.Errorf("it is not built for %s", machineName)
	}
	var err error
	if m.segments, err = readHeaders[elf.Prog64](file, m.header.Phoff, m.header.Phnum); err != nil {
		return nil, fmt.Errorf("its program headers are damaged: %w", err)
	}
	sections, err := readHeaders[elf.Section64](file, m.header.Shoff, m.header.Shnum)
	if err != nil {
		return nil, fmt.Errorf("its section headers are damaged or cut off: %w", err)
	}
	for _, section := range sections {
		switch kind := elf.SectionType(section.Type); {
		case kind == elf.SHT_DYNSYM && int(section.Link) < len(sections):
			m.symbols, m.names = section, sections[section.Link]
		case kind == elf.SHT_DYNAMIC:
			m.dynamic = section
		}
	}
	if m.symbols.Size == 0 {
		return nil, errNoSymbols
	}
	if m.symbols.Size > maxSymbolBytes || m.names.Size > maxNameBytes {
		return nil, fmt.Errorf("its symbol tables exceed the limit of %d MiB", maxSymbolBytes>>20)
	}
	return m, nil
}

func readHeaders[T elf.Prog64 | elf.Section64](file io.ReaderAt, offset uint64, count uint16) ([]T, error) {
	if count > maxHeaders {
		return nil, fmt.Errorf("there are %d", count)
	}
	headers := make([]T, count)
	return headers, binary.Read(io.NewSectionReader(file, int64(offset), int64(binary.Size(headers))), binary.LittleEndian, headers)
}

func (m *image) read(offset, size uint64) ([]byte, error) {
	data := make([]byte, size)
	if n, err := m.ReadAt(data, int64(offset)); n < len(data) {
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
	for entry := t.entries; len(entry) >= elf.Sym64Size; entry = entry[elf.Sym64Size:] {
		imported := elf.SectionIndex(binary.LittleEndian.Uint16(entry[6:])) == elf.SHN_UNDEF
		if !imported && elf.ST_TYPE(entry[4]) != elf.STT_FUNC {
			continue
		}
		name := t.name(uint64(binary.LittleEndian.Uint32(entry)))
		if !yield(symbol{name, binary.LittleEndian.Uint64(entry[8:]), binary.LittleEndian.Uint64(entry[16:]), imported}) {
			return
		}
	}
}

// soName returns the name that the library gives itself. A program has none.
func (m *image) soName(table symbolTable) string {
	entries, _ := m.read(m.dynamic.Off, min(m.dynamic.Size, maxDynamicBytes))
	for ; len(entries) >= 16; entries = entries[16:] {
		if elf.DynTag(binary.LittleEndian.Uint64(entries)) == elf.DT_SONAME {
			return string(table.name(binary.LittleEndian.Uint64(entries[8:])))
		}
	}
	return ""
}

func (m *image) isProgram() bool {
	for _, segment := range m.segments {
		if elf.ProgType(segment.Type) == elf.PT_INTERP {
			return true
		}
	}
	return false
}

// codeSegment returns the executable segment that holds an address.
func (m *image) codeSegment(address uint64) (elf.Prog64, bool) {
	for _, segment := range m.segments {
		if elf.ProgType(segment.Type) == elf.PT_LOAD && elf.ProgFlag(segment.Flags)&elf.PF_X != 0 &&
			address >= segment.Vaddr && address-segment.Vaddr < segment.Filesz {
			return segment, true
		}
	}
	return elf.Prog64{}, false
}

// containsAny searches through a small window, since nearly every file on the
// machine passes here and nearly none matches.
func containsAny(source *io.SectionReader, needles [][]byte) (bool, error) {
	const window = 64 << 10
	buffer := make([]byte, min(window+maxNameLength, source.Size()))
	for offset := int64(0); offset < source.Size(); offset += window {
		n, err := source.ReadAt(buffer, offset)
		for _, needle := range needles {
			if bytes.Contains(buffer[:n], needle) {
				return true, nil
			}
		}
		if err != nil && offset+int64(n) < source.Size() {
			return false, fmt.Errorf("it is cut off: %w", err)
		}
	}
	return false, nil
}
