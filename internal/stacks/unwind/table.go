// Package unwind walks a copy of a stack by the rules of .eh_frame, so it needs no
// frame pointers.
package unwind

import (
	"debug/elf"
	"errors"
	"sort"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/host/elffile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

// maxEntryBytes is far above what the largest generated functions need.
const maxEntryBytes = 1 << 20

var (
	// ErrNoRule says that a file has no unwind information for an address.
	ErrNoRule    = errors.New("no unwind information")
	errMalformed = errors.New("malformed unwind information")
)

// Find returns the rule for a virtual address. It searches .eh_frame_hdr in the file and
// reads one entry, so that a huge library costs no more than a small one.
func Find(file *elffile.File, address uint64) (*Rule, error) {
	f, err := findFunction(file, address)
	if err != nil {
		return nil, err
	}
	return evaluate(f.common, f.program, address-f.start)
}

// Bounds returns the function around a virtual address, which needs no symbol, or zeros.
func Bounds(file *elffile.File, address uint64) (start, size uint64) {
	f, _ := findFunction(file, address)
	return f.start, f.size
}

// function is an FDE.
type function struct {
	common      *common
	program     *cursor.Cursor
	start, size uint64
}

func findFunction(file *elffile.File, address uint64) (none function, err error) {
	entryAddress, err := searchIndex(file, address)
	if err != nil {
		return none, err
	}
	entry, err := readEntry(file, entryAddress)
	if err != nil {
		return none, err
	}
	commonAddress := entry.Position
	common, err := readCommon(file, commonAddress-entry.Unsigned(4))
	if err != nil {
		return none, err
	}
	start := readPointer(entry, common.encoding)
	size := readPointer(entry, common.encoding&encodingFormat)
	if common.augmented {
		entry.Block()
	}
	switch {
	case entry.Bad:
		return none, errMalformed
	case address-start >= size:
		return none, ErrNoRule
	}
	return function{common, entry, start, size}, nil
}

func searchIndex(file *elffile.File, address uint64) (uint64, error) {
	const longestHeader, rowBytes = 24, 8
	for _, segment := range file.Segments {
		if elf.ProgType(segment.Type) != elf.PT_GNU_EH_FRAME {
			continue
		}
		data, err := file.Loaded(segment.Vaddr, longestHeader)
		if err != nil {
			return 0, err
		}
		header := cursor.Cursor{Data: data, Position: segment.Vaddr}
		version, startEncoding, countEncoding, rowEncoding := header.Byte(), header.Byte(), header.Byte(), header.Byte()
		readPointer(&header, startEncoding)
		count := readPointer(&header, countEncoding)
		if header.Bad || version != 1 || rowEncoding != encodingTable || count > file.Size()/rowBytes {
			return 0, errMalformed
		}
		var found uint64
		failure := ErrNoRule
		sort.Search(int(count), func(i int) bool {
			data, err := file.Loaded(header.Position+uint64(i)*rowBytes, rowBytes)
			row := cursor.Cursor{Data: data}
			start, entry := segment.Vaddr+uint64(row.Signed(4)), segment.Vaddr+uint64(row.Signed(4))
			if err != nil {
				failure = err
			} else if start <= address {
				found = entry
			}
			return row.Bad || start > address
		})
		if found == 0 || !errors.Is(failure, ErrNoRule) {
			return 0, failure
		}
		return found, nil
	}
	return 0, ErrNoRule
}

// readEntry returns a CIE or FDE, less its length.
func readEntry(file *elffile.File, address uint64) (*cursor.Cursor, error) {
	data, err := file.Loaded(address, 4)
	if err != nil {
		return nil, err
	}
	size := (&cursor.Cursor{Data: data}).Unsigned(4)
	if size == 0 || size > maxEntryBytes {
		return nil, errMalformed
	}
	data, err = file.Loaded(address+4, size)
	return &cursor.Cursor{Data: data, Position: address + 4}, err
}

// common is a CIE.
type common struct {
	codeAlignment uint64
	dataAlignment int64
	encoding      byte
	augmented     bool
	signal        bool
	program       *cursor.Cursor
}

func readCommon(file *elffile.File, address uint64) (*common, error) {
	entry, err := readEntry(file, address)
	if err != nil {
		return nil, err
	}
	id, version := entry.Unsigned(4), entry.Byte()
	letters, augmented := strings.CutPrefix(string(entry.Text()), "z")
	c := &common{codeAlignment: entry.ULEB(), dataAlignment: entry.SLEB(), augmented: augmented, program: entry}
	if entry.ULEB() != registerIP || id != 0 || (version != 1 && version != 3) || (!augmented && letters != "") {
		return nil, errMalformed
	}
	var extra cursor.Cursor
	if augmented {
		extra.Data = entry.Block()
	}
	for _, letter := range letters {
		switch letter {
		case 'R':
			c.encoding = extra.Byte()
		case 'P':
			readPointer(&extra, extra.Byte()&encodingFormat)
		case 'L':
			extra.Byte()
		case 'S':
			c.signal = true
		case 'B', 'G': // arm64's second signing key, and its tagged stacks
		default:
			extra.Fail()
		}
	}
	if entry.Bad || extra.Bad {
		return nil, errMalformed
	}
	return c, nil
}
