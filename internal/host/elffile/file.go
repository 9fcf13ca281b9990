// Package elffile reads parts of an ELF file on demand. Unlike debug/elf it bounds
// every allocation, decompression included, and reads nothing that was not asked for.
package elffile

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	maxSegments     = 256
	maxSections     = 4096
	maxSectionNames = 1 << 20
	maxNoteBytes    = 4096
	maxBuildIDBytes = 64
)

// ErrTooLarge is the refusal to read a part that is above its limit.
var ErrTooLarge = errors.New("too large")

// File is a 64-bit, little-endian ELF file. It is safe for concurrent use.
type File struct {
	io.ReaderAt
	Machine  elf.Machine
	Segments []elf.Prog64
	BuildID  string
	// SectionsErr says why the section headers could not be read.
	SectionsErr error

	size     uint64
	sections []Section
}

// Section is a section that has bytes in the file.
type Section struct {
	elf.Section64
	Title string
}

// Open reads the headers. A file whose section headers are missing or damaged
// still has its segments.
func Open(reader io.ReaderAt, size int64) (*File, error) {
	file := &File{ReaderAt: reader, size: uint64(size)}
	headers, err := readTable[elf.Header64](file, 0, 1)
	if err != nil {
		return nil, fmt.Errorf("read the ELF header: %w", err)
	}
	header := headers[0]
	if string(header.Ident[:4]) != elf.ELFMAG || elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 ||
		elf.Data(header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, errors.New("not a 64-bit little-endian ELF file")
	}
	if file.Segments, err = readTable[elf.Prog64](file, header.Phoff, min(int(header.Phnum), maxSegments)); err != nil {
		return nil, fmt.Errorf("read the program headers: %w", err)
	}
	file.Machine = elf.Machine(header.Machine)
	file.sections, file.SectionsErr = file.readSections(header)
	file.BuildID = file.readBuildID()
	return file, nil
}

func readTable[T elf.Header64 | elf.Prog64 | elf.Section64 | elf.Chdr64](f *File, offset uint64, count int) ([]T, error) {
	table := make([]T, count)
	data, err := f.Bytes(offset, uint64(binary.Size(table)))
	if err != nil {
		return nil, err
	}
	_, err = binary.Decode(data, binary.LittleEndian, table)
	return table, err
}

func (f *File) readSections(header elf.Header64) ([]Section, error) {
	table, err := readTable[elf.Section64](f, header.Shoff, min(int(header.Shnum), maxSections))
	if err != nil || int(header.Shstrndx) >= len(table) {
		return nil, err
	}
	names, _ := f.Data(&Section{Section64: table[header.Shstrndx]}, maxSectionNames)
	sections := make([]Section, len(table))
	for i, entry := range table {
		const longestName = 32
		name := names[min(int(entry.Name), len(names)):]
		sections[i] = Section{entry, CString(name[:min(len(name), longestName)])}
	}
	return sections, nil
}

func (f *File) readBuildID() string {
	const headerBytes, buildIDNote = 12, 3
	for _, segment := range f.Segments {
		if elf.ProgType(segment.Type) != elf.PT_NOTE {
			continue
		}
		notes, _ := f.Bytes(segment.Off, min(segment.Filesz, maxNoteBytes))
		for len(notes) >= headerBytes {
			nameSize, size := uint64(binary.LittleEndian.Uint32(notes)), uint64(binary.LittleEndian.Uint32(notes[4:]))
			start := headerBytes + (nameSize+3)&^3
			if start+size > uint64(len(notes)) {
				break
			}
			if binary.LittleEndian.Uint32(notes[8:]) == buildIDNote && size <= maxBuildIDBytes &&
				string(notes[headerBytes:][:nameSize]) == "GNU\x00" {
				return hex.EncodeToString(notes[start:][:size])
			}
			notes = notes[min(start+(size+3)&^3, uint64(len(notes))):]
		}
	}
	return ""
}

// Bytes reads a range of the file. The caller bounds size.
func (f *File) Bytes(offset, size uint64) ([]byte, error) {
	if offset > f.size || size > f.size-offset {
		return nil, io.ErrUnexpectedEOF
	}
	data := make([]byte, size)
	if n, err := f.ReadAt(data, int64(offset)); n < len(data) {
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	}
	return data, nil
}

// Size returns the length of the file.
func (f *File) Size() uint64 { return f.size }

// Section returns the section of that name, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.sections {
		if f.sections[i].Title == name {
			return f.SectionAt(uint32(i))
		}
	}
	return nil
}

// SectionOfType returns the first section of a type, or nil.
func (f *File) SectionOfType(kind elf.SectionType) *Section {
	for i := range f.sections {
		if elf.SectionType(f.sections[i].Type) == kind {
			return &f.sections[i]
		}
	}
	return nil
}

// SectionAt returns a section by its index, or nil.
func (f *File) SectionAt(index uint32) *Section {
	if uint64(index) >= uint64(len(f.sections)) || elf.SectionType(f.sections[index].Type) == elf.SHT_NOBITS {
		return nil
	}
	return &f.sections[index]
}

// Reader reads the first bytes of a section that is not compressed.
func (f *File) Reader(section *Section, limit uint64) *io.SectionReader {
	return io.NewSectionReader(f, int64(section.Off&math.MaxInt64), int64(min(section.Size, limit)))
}

// Data returns a section's contents, decompressed, if they are within limit. A nil
// section is empty.
func (f *File) Data(section *Section, limit uint64) ([]byte, error) {
	switch {
	case section == nil:
		return nil, nil
	case section.Size > limit:
		return nil, ErrTooLarge
	case elf.SectionFlag(section.Flags)&elf.SHF_COMPRESSED != 0:
		return f.decompress(section, limit)
	}
	return f.Bytes(section.Off, section.Size)
}

func (f *File) decompress(section *Section, limit uint64) ([]byte, error) {
	headers, err := readTable[elf.Chdr64](f, section.Off, 1)
	if err != nil {
		return nil, err
	}
	header := headers[0]
	if header.Size > limit {
		return nil, ErrTooLarge
	}
	packed, err := f.Bytes(section.Off, section.Size)
	if err != nil {
		return nil, err
	}
	source := bytes.NewReader(packed[min(binary.Size(header), len(packed)):])
	var unpacker io.ReadCloser
	switch elf.CompressionType(header.Type) {
	case elf.COMPRESS_ZLIB:
		if unpacker, err = zlib.NewReader(source); err != nil {
			return nil, err
		}
	case elf.COMPRESS_ZSTD:
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(max(limit, 1<<20)))
		if err != nil {
			return nil, err
		}
		unpacker = decoder.IOReadCloser()
	default:
		return nil, fmt.Errorf("unknown compression %d", header.Type)
	}
	defer unpacker.Close()
	data := make([]byte, header.Size)
	_, err = io.ReadFull(unpacker, data)
	return data, err
}

// Address returns the virtual address at which a byte of code is linked.
func (f *File) Address(offset uint64) (uint64, bool) {
	for _, segment := range f.Segments {
		if elf.ProgType(segment.Type) == elf.PT_LOAD && offset-segment.Off < segment.Filesz {
			return offset - segment.Off + segment.Vaddr, true
		}
	}
	return 0, false
}

// Loaded returns the size bytes at a virtual address, or fewer where its segment ends.
func (f *File) Loaded(address, size uint64) ([]byte, error) {
	for _, segment := range f.Segments {
		if within := address - segment.Vaddr; elf.ProgType(segment.Type) == elf.PT_LOAD && within < segment.Filesz {
			return f.Bytes(segment.Off+within, min(size, segment.Filesz-within))
		}
	}
	return nil, fmt.Errorf("address %#x is not in the file", address)
}

// CString returns the text before the first NUL.
func CString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}
