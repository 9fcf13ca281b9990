package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/gpumemtop/gpumemtop/events"
)

// A block is closed at whichever of these it reaches first.
const (
	blockEvents = 4096
	blockBytes  = 64 << 10
)

// writerWindowBytes is small enough to stay in a processor's cache.
const writerWindowBytes = 128 << 10

// WriterOptions tune a Writer. The zero value suits a file.
type WriterOptions struct {
	// Fast gives up some compression for speed, as suits a local socket.
	Fast bool
}

// Writer encodes a stream, from one goroutine at a time. It has no clock: events
// reach its output when a block is full, or at Flush. Its first error is final.
type Writer struct {
	out        io.Writer
	compressor *zstd.Encoder
	payload    bytes.Buffer
	record     []byte
	block      blockEncoder
	started    bool // an event has been written
	written    int64
	err        error
}

// NewWriter writes the header of a recording at once.
func NewWriter(out io.Writer, options WriterOptions) (*Writer, error) {
	w := &Writer{out: out}
	var err error
	// The next level would save 4% of the size, for twice the time.
	w.compressor, err = zstd.NewWriter(&w.payload, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(writerWindowBytes), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true),
		zstd.WithAllLitEntropyCompression(true), zstd.WithNoEntropyCompression(options.Fast))
	if err != nil {
		return nil, fmt.Errorf("start the compressor: %w", err)
	}
	if err := w.send(fileHeader()); err != nil {
		return nil, err
	}
	return w, nil
}

// Write adds events. Of a checkpoint's event, only Time and Detail are kept.
func (w *Writer) Write(batch []events.Event) error {
	for i := 0; i < len(batch) && w.err == nil; i++ {
		w.err = w.add(&batch[i])
		w.started = true
	}
	return w.err
}

func (w *Writer) add(e *events.Event) error {
	if checkpoint, ok := e.Detail.(*events.Checkpoint); ok {
		return w.writeCheckpoint(e, checkpoint.State)
	}
	if err := w.block.add(e); err != nil {
		return err
	}
	if w.block.count == blockEvents || w.block.size() >= blockBytes {
		return w.writeBlock()
	}
	return nil
}

// Flush writes all the events so far to the output.
func (w *Writer) Flush() error {
	if w.err == nil {
		w.err = w.writeBlock()
	}
	return w.err
}

// Close flushes, and marks the recording as whole. It does not close the output.
func (w *Writer) Close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	w.err = errors.New("the recording is closed")
	return w.writeRecord(recordEnd, nil)
}

// writeBlock continues one zstd frame, so that a block of few events is small too.
func (w *Writer) writeBlock() error {
	b := &w.block
	if b.count == 0 {
		return nil
	}
	w.beginPayload(uint64(b.count), uint64(len(b.times)), uint64(len(b.bodies)))
	for _, column := range [][]byte{b.times, b.bodies} {
		if _, err := w.compressor.Write(column); err != nil {
			return fmt.Errorf("compress events: %w", err)
		}
		// Each column gets its own entropy tables, where they are worth their room.
		if len(b.times) > 256 {
			if err := w.compressor.Flush(); err != nil {
				return fmt.Errorf("compress events: %w", err)
			}
		}
	}
	if err := w.compressor.Flush(); err != nil {
		return fmt.Errorf("compress events: %w", err)
	}
	b.count, b.times, b.bodies = 0, b.times[:0], b.bodies[:0]
	return w.writeRecord(recordEvents, w.payload.Bytes())
}

func (w *Writer) beginPayload(numbers ...uint64) {
	w.payload.Reset()
	for _, n := range numbers {
		w.payload.Write(binary.AppendUvarint(w.payload.AvailableBuffer(), n))
	}
}

func (w *Writer) writeCheckpoint(e *events.Event, state []byte) error {
	if len(state) > maxStateBytes {
		return fmt.Errorf("record a checkpoint of %d bytes: the limit is %d", len(state), maxStateBytes)
	}
	if err := w.writeBlock(); err != nil {
		return err
	}
	kind := recordCheckpoint
	if !w.started {
		kind = recordState
	}
	at := max(w.block.time, e.Time)
	w.beginPayload(uint64(at), uint64(len(state)))
	w.compressor.Reset(&w.payload)
	_, err := w.compressor.Write(state)
	if err = errors.Join(err, w.compressor.Close()); err != nil {
		return fmt.Errorf("compress a checkpoint: %w", err)
	}
	w.compressor.Reset(&w.payload)
	w.block.predictor = predictor{time: at}
	if err := w.writeRecord(kind, w.payload.Bytes()); err != nil {
		return err
	}
	w.payload, w.record = bytes.Buffer{}, nil // they may have grown large
	return w.writeRecord(recordRestart, binary.AppendUvarint(nil, uint64(at)))
}

func (w *Writer) writeRecord(kind recordKind, payload []byte) error {
	w.record = appendRecord(w.record[:0], kind, payload)
	return w.send(w.record)
}

func (w *Writer) send(data []byte) error {
	n, err := w.out.Write(data)
	w.written += int64(n)
	return err
}
