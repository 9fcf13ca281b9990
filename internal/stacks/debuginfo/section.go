package debuginfo

import (
	"debug/elf"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

const (
	// maxUnpackedBytes bounds one file's compressed sections together. Others stay in the file.
	maxUnpackedBytes = 256 << 20
	maxUnitBytes     = 64 << 20
	maxTextBytes     = 4096
)

// section is empty if the file lacks it, or if it is too large to unpack.
type section struct {
	header   *elffile.Section // nil if unpacked is all of it
	unpacked []byte
}

func (d *Info) section(name string) section {
	header := d.file.Section(name)
	if header == nil || elf.SectionFlag(header.Flags)&elf.SHF_COMPRESSED == 0 {
		return section{header: header}
	}
	data, err := d.file.Data(header, uint64(maxUnpackedBytes-d.unpackedBytes))
	if err != nil {
		return section{}
	}
	d.unpackedBytes += len(data)
	return section{unpacked: data}
}

// read returns up to size bytes at an offset.
func (d *Info) read(s section, offset, size uint64) *cursor.Cursor {
	in := &cursor.Cursor{Position: offset}
	switch {
	case !d.spend(costOfRead):
	case s.header == nil && offset < uint64(len(s.unpacked)):
		in.Data = s.unpacked[offset:][:min(size, uint64(len(s.unpacked))-offset)]
	case s.header != nil && offset < s.header.Size:
		in.Data, _ = d.file.Bytes(s.header.Off+offset, min(size, s.header.Size-offset))
	}
	if !d.spend(len(in.Data) / bytesPerStep) {
		in.Fail()
	}
	return in
}

// readGrowing parses something of unknown length, with more bytes each time that they run out.
func (d *Info) readGrowing(s section, offset uint64, parse func(*cursor.Cursor)) {
	for size := uint64(1024); size <= maxUnitBytes; size *= 16 {
		in := d.read(s, offset, size)
		whole := uint64(len(in.Data)) < size
		if parse(in); whole || !in.Bad {
			return
		}
	}
}

// readLength reads what every unit starts with, and returns the size of its offsets too.
func readLength(in *cursor.Cursor) (length, offsetBytes uint64) {
	const dwarf64 = 0xffffffff
	if length = in.Unsigned(4); length == dwarf64 {
		return in.Unsigned(8), 8
	}
	return length, 4
}
