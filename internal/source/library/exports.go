package library

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
)

// maxTableBytes bounds the dynamic symbols and their names, far above any real library's.
const maxTableBytes = 64 << 20

// sharedObject is the dynamic part of an ELF file.
type sharedObject struct {
	*elffile.File
	symbols, names *elffile.Section
	entries, text  []byte // of those two, once they are read
}

func openObject(reader io.ReaderAt, size int64) (*sharedObject, error) {
	file, err := elffile.Open(reader, size)
	switch {
	case size < int64(binary.Size(elf.Header64{})):
		return nil, errors.New("it is too short for an ELF file")
	case err != nil:
		return nil, fmt.Errorf("it is not an ELF file that can be read: %w", err)
	case file.Machine != machine:
		return nil, fmt.Errorf("it is not built for %s", machineName)
	case file.SectionsErr != nil:
		return nil, fmt.Errorf("its section headers are damaged or cut off: %w", file.SectionsErr)
	}
	object := &sharedObject{File: file, symbols: file.SectionOfType(elf.SHT_DYNSYM)}
	if object.symbols != nil {
		object.names = file.SectionAt(object.symbols.Link)
	}
	switch {
	case object.names == nil:
		return nil, errors.New("it has no table of dynamic symbols")
	case object.symbols.Size > maxTableBytes || object.names.Size > maxTableBytes:
		return nil, fmt.Errorf("its symbol tables exceed the limit of %d MiB", maxTableBytes>>20)
	}
	return object, nil
}

// contains searches a range without holding it, since nearly every file on the machine
// passes here and nearly none matches.
func (o *sharedObject) contains(offset, size uint64, needles ...[]byte) (found bool, err error) {
	if offset > o.Size() || size > o.Size()-offset {
		return false, errors.New("it is cut off")
	}
	err = elffile.Search(io.NewSectionReader(o, int64(offset), int64(size)), needles, func(int, uint64) bool {
		found = true
		return false
	})
	if err != nil {
		return false, fmt.Errorf("it is cut off: %w", err)
	}
	return found, nil
}

func (o *sharedObject) readTables() (err error) {
	if o.text, err = o.Bytes(o.names.Off, o.names.Size); err == nil {
		o.entries, err = o.Bytes(o.symbols.Off, o.symbols.Size)
	}
	if err != nil {
		return fmt.Errorf("it is cut off: %w", err)
	}
	return nil
}

func (o *sharedObject) name(offset uint64) string {
	const longest = 256
	name := o.text[min(offset, uint64(len(o.text))):]
	return elffile.CString(name[:min(len(name), longest)])
}

// exports yields the functions that the file offers.
func (o *sharedObject) exports(yield func(name string, function elffile.Symbol) bool) {
	for symbol := range elffile.DecodeSymbols(o.entries) {
		defined := elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && elf.SectionIndex(symbol.Shndx) != elf.SHN_UNDEF
		if defined && !yield(o.name(uint64(symbol.Name)), elffile.Symbol{Address: symbol.Value, Size: symbol.Size}) {
			return
		}
	}
}

// soName returns the name that the library gives itself. A program has none.
func (o *sharedObject) soName() string {
	const entryBytes, maxBytes = 16, 64 << 10
	entries, _ := o.Data(o.SectionOfType(elf.SHT_DYNAMIC), maxBytes)
	for ; len(entries) >= entryBytes; entries = entries[entryBytes:] {
		if elf.DynTag(binary.LittleEndian.Uint64(entries)) == elf.DT_SONAME {
			return o.name(binary.LittleEndian.Uint64(entries[8:]))
		}
	}
	return ""
}

func (o *sharedObject) segment(matches func(elf.Prog64) bool) (elf.Prog64, bool) {
	for _, segment := range o.Segments {
		if matches(segment) {
			return segment, true
		}
	}
	return elf.Prog64{}, false
}

func isCode(segment elf.Prog64) bool {
	return elf.ProgType(segment.Type) == elf.PT_LOAD && elf.ProgFlag(segment.Flags)&elf.PF_X != 0
}

func (o *sharedObject) isProgram() bool {
	_, found := o.segment(func(segment elf.Prog64) bool { return elf.ProgType(segment.Type) == elf.PT_INTERP })
	return found
}

// sealedEnd is that of Contents.
func (o *sharedObject) sealedEnd(pageSize uint64) uint64 {
	code, hasCode := o.segment(isCode)
	sealed, _ := o.segment(func(segment elf.Prog64) bool { return elf.ProgType(segment.Type) == elf.PT_GNU_RELRO })
	// The linker rounds both ends down to a page.
	start, end := sealed.Vaddr&^(pageSize-1), (sealed.Vaddr+sealed.Memsz)&^(pageSize-1)
	if !hasCode || start == end {
		return 0
	}
	return end - (code.Vaddr - code.Off)
}
