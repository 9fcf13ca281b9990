// Package unwind walks a copy of a stack by the rules of .eh_frame, so it needs no
// frame pointers.
package unwind

import (
	"debug/elf"
	"errors"
	"sort"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/stacks/elffile"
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
	entryAddress, err := searchIndex(file, address)
	if err != nil {
		return nil, err
	}
	entry, err := readEntry(file, entryAddress)
	if err != nil {
		return nil, err
	}
	commonAddress := entry.address
	common, err := readCommon(file, commonAddress-entry.unsigned(4))
	if err != nil {
		return nil, err
	}
	start := entry.pointer(common.encoding)
	size := entry.pointer(common.encoding & encodingFormat)
	if common.augmented {
		entry.block()
	}
	switch {
	case entry.bad:
		return nil, errMalformed
	case address-start >= size:
		return nil, ErrNoRule
	}
	return evaluate(common, entry, address-start)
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
		header := reader{data: data, address: segment.Vaddr}
		version, startEncoding, countEncoding, rowEncoding := header.byte(), header.byte(), header.byte(), header.byte()
		header.pointer(startEncoding)
		count := header.pointer(countEncoding)
		if header.bad || version != 1 || rowEncoding != encodingTable || count > file.Size()/rowBytes {
			return 0, errMalformed
		}
		var found uint64
		failure := ErrNoRule
		sort.Search(int(count), func(i int) bool {
			data, err := file.Loaded(header.address+uint64(i)*rowBytes, rowBytes)
			row := reader{data: data}
			start, entry := segment.Vaddr+uint64(row.signed(4)), segment.Vaddr+uint64(row.signed(4))
			if err != nil {
				failure = err
			} else if start <= address {
				found = entry
			}
			return row.bad || start > address
		})
		if found == 0 || !errors.Is(failure, ErrNoRule) {
			return 0, failure
		}
		return found, nil
	}
	return 0, ErrNoRule
}

// readEntry returns a CIE or FDE, less its length.
func readEntry(file *elffile.File, address uint64) (*reader, error) {
	data, err := file.Loaded(address, 4)
	if err != nil {
		return nil, err
	}
	size := (&reader{data: data}).unsigned(4)
	if size == 0 || size > maxEntryBytes {
		return nil, errMalformed
	}
	data, err = file.Loaded(address+4, size)
	return &reader{data: data, address: address + 4}, err
}

// common is a CIE.
type common struct {
	codeAlignment uint64
	dataAlignment int64
	encoding      byte
	augmented     bool
	signal        bool
	program       *reader
}

func readCommon(file *elffile.File, address uint64) (*common, error) {
	entry, err := readEntry(file, address)
	if err != nil {
		return nil, err
	}
	id, version := entry.unsigned(4), entry.byte()
	letters, augmented := strings.CutPrefix(entry.text(), "z")
	c := &common{codeAlignment: entry.uleb(), dataAlignment: entry.sleb(), augmented: augmented, program: entry}
	if entry.uleb() != registerIP || id != 0 || (version != 1 && version != 3) || (!augmented && letters != "") {
		return nil, errMalformed
	}
	var extra reader
	if augmented {
		extra.data = entry.block()
	}
	for _, letter := range letters {
		switch letter {
		case 'R':
			c.encoding = extra.byte()
		case 'P':
			extra.pointer(extra.byte() & encodingFormat)
		case 'L':
			extra.byte()
		case 'S':
			c.signal = true
		default:
			extra.fail()
		}
	}
	if entry.bad || extra.bad {
		return nil, errMalformed
	}
	return c, nil
}
