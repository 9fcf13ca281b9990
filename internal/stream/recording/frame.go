// Package recording writes and reads streams of events in the .gmt format, which
// docs/formats.md describes.
package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
)

// Version is that of the format which is written; all earlier ones are read.
// Additions that old readers can skip, or can recognise and refuse, do not change it.
const Version = 2

// magic shows damage by tools that change line ends or the eighth bit.
const magic = "\x89GMT\r\n\x1a\n"

const (
	fileHeaderSize   = len(magic) + 2
	recordHeaderSize = 10
)

func fileHeader() []byte { return binary.LittleEndian.AppendUint16([]byte(magic), Version) }

// Limits that bound a reader's memory. All lie far above real use.
const (
	maxBlockEvents = 1 << 14
	maxBlockBytes  = 8 << 20
	maxDetailBytes = maxBlockBytes / 2
	maxStateBytes  = 256 << 20
	maxWindowBytes = 8 << 20
)

// optional is set in the kind of a record or detail that a reader may skip.
const optional = 0x80

type recordKind uint8

const (
	recordEvents     recordKind = 1
	recordState      recordKind = 2 // the checkpoint that a stream starts with
	recordEnd        recordKind = 3
	recordRestart    recordKind = 4            // the next block does not depend on earlier ones
	recordCheckpoint recordKind = 5 | optional // the sum of all before it
)

func (k recordKind) isCheckpoint() bool { return k == recordState || k == recordCheckpoint }

// limit allows for data that grows when it is compressed.
func (k recordKind) limit() uint32 {
	if k == recordEvents {
		return maxBlockBytes + maxBlockBytes/8
	}
	return maxStateBytes + maxStateBytes/8
}

var (
	// ErrForeign is the error for input that is no recording.
	ErrForeign = errors.New("not a gpumemtop recording: `gpumemtop record -o FILE` makes one")
	// ErrNewer is in the error for a recording that only a later release can read.
	ErrNewer = errors.New("a newer gpumemtop made this recording: upgrade to read it")
	// ErrDamaged is in the error for a recording that has been changed.
	ErrDamaged = errors.New("the recording is damaged")
)

func damaged(offset int64, cause error) error {
	return fmt.Errorf("%w at byte %d (%w): `head -c %d` keeps the part that can be read", ErrDamaged, offset, cause, offset)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type recordHeader struct {
	kind     recordKind
	length   uint32
	checksum uint32
}

// headerCheck tells a damaged length from a file that ends early.
func headerCheck(header []byte) byte {
	return header[0] ^ header[1] ^ header[2] ^ header[3] ^ header[4] ^ 0xa5
}

func appendRecord(out []byte, kind recordKind, payload []byte) []byte {
	start := len(out)
	out = binary.LittleEndian.AppendUint32(append(out, byte(kind)), uint32(len(payload)))
	out = append(out, headerCheck(out[start:]))
	out = binary.LittleEndian.AppendUint32(out, crc32.Checksum(payload, castagnoli))
	return append(out, payload...)
}

func parseRecordHeader(raw *[recordHeaderSize]byte) (recordHeader, error) {
	header := recordHeader{recordKind(raw[0]), binary.LittleEndian.Uint32(raw[1:]), binary.LittleEndian.Uint32(raw[6:])}
	if raw[5] != headerCheck(raw[:]) {
		return header, errors.New("a record's header fails its check")
	}
	if header.length > header.kind.limit() {
		return header, fmt.Errorf("a record of %d bytes is over the limit of %d", header.length, header.kind.limit())
	}
	return header, nil
}

// uvarints reads one number for each target, and returns what follows them.
func uvarints(data []byte, targets ...*uint64) ([]byte, error) {
	for _, target := range targets {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			return nil, errMalformed
		}
		*target, data = value, data[size:]
	}
	return data, nil
}

var errMalformed = errors.New("a record is malformed")
