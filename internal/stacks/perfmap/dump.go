package perfmap

import (
	"bufio"
	"io"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

// The format is that of tools/perf/Documentation/jitdump-specification.txt in Linux.
const (
	dumpMagic       = 0x4A695444
	recordCode      = 0
	recordLines     = 2 // of the code that follows
	recordHeadBytes = 16
	// lineShift is what writers add to the address of a line, for the ELF header that perf will put first.
	lineShift = 0x40
	// maxRecordBytes is how much of a record is looked at. Most of a long one is machine code.
	maxRecordBytes = 1 << 20
)

// LookupInDump is Lookup for a jitdump file, which can give lines too.
func LookupInDump(source io.Reader, addresses []uint64) map[uint64]events.Frame {
	frames := map[uint64]events.Frame{}
	records := bufio.NewReaderSize(io.LimitReader(source, MaxBytes), maxRecordBytes)
	peek := func(size uint64) *cursor.Cursor {
		data, _ := records.Peek(int(min(size, maxRecordBytes)))
		return &cursor.Cursor{Data: data}
	}
	header := peek(recordHeadBytes)
	if header.Unsigned(4) != dumpMagic {
		return frames
	}
	header.Take(4) // the version
	var lines []byte
	for size := header.Unsigned(4); size >= recordHeadBytes; {
		if _, err := records.Discard(int(size)); err != nil {
			break
		}
		head := peek(recordHeadBytes)
		kind := head.Unsigned(4)
		size = head.Unsigned(4)
		record := peek(size)
		record.Take(recordHeadBytes)
		switch kind {
		case recordLines:
			lines = append(lines[:0], record.Data...)
		case recordCode:
			nameCode(record, lines, addresses, frames)
			lines = lines[:0]
		}
	}
	return frames
}

func nameCode(record *cursor.Cursor, lines []byte, addresses []uint64, frames map[uint64]events.Frame) {
	record.Take(16) // process, thread, and the address again
	start, size := record.Unsigned(8), record.Unsigned(8)
	record.Take(8) // a serial number
	name, covered := record.Text(), within(addresses, start, size)
	if record.Bad || len(covered) == 0 {
		return
	}
	function := parse(clean(name))
	table := &cursor.Cursor{Data: lines}
	if table.Unsigned(8) != start || function.Function == "" {
		table.Fail()
	}
	table.Take(8) // the number of rows, which end with the record too
	next, file, line := readRow(table)
	if function.File == "" {
		function.File = file
	}
	frame := function
	for _, address := range covered {
		for ; !table.Bad && next <= address; next, file, line = readRow(table) {
			// A row in another file is of an inlined function, and hides the line that called it.
			if frame.Line = function.Line; file == function.File {
				frame.Line = line
			}
		}
		frames[address] = frame
	}
}

func readRow(table *cursor.Cursor) (address uint64, file string, line int) {
	address, line = table.Unsigned(8)-lineShift, max(int(table.Signed(4)), 0)
	table.Take(4) // the discriminator
	return address, clean(table.Text()), line
}
