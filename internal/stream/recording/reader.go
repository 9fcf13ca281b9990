package recording

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/gpumemtop/gpumemtop/events"
)

// Reader decodes a stream, which may be hostile or still being written. It starts
// no goroutine, and needs no closing.
type Reader struct {
	in           *bufio.Reader
	offset       int64 // of the next record
	header       [recordHeaderSize]byte
	payload      bytes.Buffer
	limited      io.LimitedReader
	compressed   compressedInput
	decompressor *zstd.Decoder
	raw          []byte
	block        blockDecoder
	batch        []events.Event

	skipCheckpoints bool
	started         bool // events have been returned
	cutShort        bool
	err             error
}

// compressedInput hides its buffer, which zstd would take for a whole frame.
type compressedInput struct{ data bytes.Reader }

func (c *compressedInput) Read(p []byte) (int, error) { return c.data.Read(p) }

// NewReader reads and checks the header of a recording.
func NewReader(in io.Reader) (*Reader, error) {
	var header [fileHeaderSize]byte
	n, err := io.ReadFull(in, header[:])
	switch {
	case err != nil && !isEOF(err):
		return nil, err
	case n == 0:
		return nil, fmt.Errorf("it is empty, so %w", ErrForeign)
	case n < fileHeaderSize || string(header[:len(magic)]) != magic:
		return nil, ErrForeign
	}
	if version := binary.LittleEndian.Uint16(header[len(magic):]); version == 0 || version > Version {
		return nil, fmt.Errorf("%w (it has format %d, and this release reads up to %d)", ErrNewer, version, Version)
	}
	return newReaderAt(in, int64(fileHeaderSize))
}

// newReaderAt reads records, of which the first lies at offset in its file.
func newReaderAt(in io.Reader, offset int64) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(in, 64<<10), offset: offset}
	var err error
	r.decompressor, err = zstd.NewReader(&r.compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false),
		zstd.WithDecoderMaxWindow(maxWindowBytes))
	if err != nil {
		return nil, fmt.Errorf("start the decompressor: %w", err)
	}
	return r, nil
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// SkipCheckpoints leaves out, at little cost, all checkpoints but one that the
// stream starts with.
func (r *Reader) SkipCheckpoints() { r.skipCheckpoints = true }

// CutShort reports, once Next has returned io.EOF, that the writer did not finish.
func (r *Reader) CutShort() bool { return r.cutShort }

// Next returns one or more events, which are valid until the next call; their
// details stay valid. At the end it returns io.EOF.
func (r *Reader) Next() ([]events.Event, error) {
	r.batch = r.batch[:0]
	for r.err == nil && len(r.batch) == 0 {
		r.err = r.readRecord()
	}
	if r.err != nil {
		return nil, r.err
	}
	r.started = true
	return r.batch, nil
}

func (r *Reader) readRecord() error {
	if _, err := io.ReadFull(r.in, r.header[:]); err != nil {
		return r.inputError(err)
	}
	header, err := parseRecordHeader(&r.header)
	if err != nil {
		return damaged(r.offset, err)
	}
	// The buffer grows with what arrives, not with what the header claims.
	r.payload.Reset()
	r.limited = io.LimitedReader{R: r.in, N: int64(header.length)}
	if _, err := r.payload.ReadFrom(&r.limited); err != nil {
		return r.inputError(err)
	}
	if r.limited.N > 0 {
		return r.inputError(io.EOF)
	}
	if crc32.Checksum(r.payload.Bytes(), castagnoli) != header.checksum {
		return damaged(r.offset, errors.New("a record fails its checksum"))
	}
	if header.kind == recordEnd {
		return io.EOF
	}
	if err := r.decodeRecord(header.kind, r.payload.Bytes()); errors.Is(err, ErrNewer) {
		return err
	} else if err != nil {
		return damaged(r.offset, err)
	}
	r.offset += recordHeaderSize + int64(header.length)
	return nil
}

func (r *Reader) inputError(err error) error {
	if isEOF(err) {
		r.cutShort = true
		return io.EOF
	}
	return err
}

func (r *Reader) decodeRecord(kind recordKind, payload []byte) error {
	switch {
	case kind == recordEvents:
		return r.decodeEvents(payload)
	case kind == recordRestart:
		at, _, err := leadingTime(payload)
		if err != nil || at < r.block.time {
			return errMalformed
		}
		r.block.predictor = predictor{time: at}
		return r.decompressor.Reset(&r.compressed)
	case kind.isCheckpoint():
		if r.skipCheckpoints && r.started {
			return nil
		}
		return r.decodeCheckpoint(payload)
	case kind&optional == 0:
		return fmt.Errorf("%w (it has an essential record of kind %d)", ErrNewer, kind)
	}
	return nil
}

func leadingTime(payload []byte) (time.Duration, []byte, error) {
	at, size := binary.Uvarint(payload)
	if size <= 0 || at > math.MaxInt64 {
		return 0, nil, errMalformed
	}
	return time.Duration(at), payload[size:], nil
}

func (r *Reader) decodeEvents(payload []byte) error {
	var count, times, bodies uint64
	payload, err := uvarints(payload, &count, &times, &bodies)
	if err != nil {
		return err
	}
	if count > maxBlockEvents || times > maxBlockBytes || bodies > maxBlockBytes-times {
		return fmt.Errorf("a block is over the limit of %d events or %d bytes", maxBlockEvents, maxBlockBytes)
	}
	r.raw = slices.Grow(r.raw[:0], int(times+bodies))[:times+bodies]
	r.compressed.data.Reset(payload)
	if _, err := io.ReadFull(r.decompressor, r.raw); err != nil {
		return errCompression
	}
	r.batch = slices.Grow(r.batch, int(count))[:count]
	return r.block.decode(r.batch, r.raw[:times], r.raw[times:])
}

// errCompression does not wrap its cause, which may be io.EOF.
var errCompression = errors.New("a record cannot be decompressed")

func (r *Reader) decodeCheckpoint(payload []byte) error {
	at, payload, err := leadingTime(payload)
	if err != nil || at < r.block.time {
		return errMalformed
	}
	var size uint64
	if payload, err = uvarints(payload, &size); err != nil {
		return err
	}
	if size > maxStateBytes {
		return fmt.Errorf("a checkpoint of %d bytes is over the limit of %d", size, maxStateBytes)
	}
	r.compressed.data.Reset(payload)
	if err := r.decompressor.Reset(&r.compressed); err != nil {
		return errCompression
	}
	state, err := io.ReadAll(io.LimitReader(r.decompressor, int64(size)))
	if err != nil || uint64(len(state)) != size {
		return errCompression
	}
	r.block.time = at
	r.batch = append(r.batch, events.Event{Time: at, Detail: &events.Checkpoint{State: state}})
	return nil
}
