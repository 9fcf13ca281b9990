// Package gmt opens the recordings that `gpumemtop record` writes.
package gmt

import (
	"errors"
	"io"
	"os"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

// Recording is an open file, read from its start to its end in bounded memory.
type Recording struct {
	file   *os.File
	reader *recording.Reader
}

// Open opens a recording, and refuses a file that is none.
func Open(path string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	reader, err := recording.NewReader(file)
	if err != nil {
		return nil, errors.Join(&os.PathError{Op: "open", Path: path, Err: err}, file.Close())
	}
	reader.SkipCheckpoints()
	return &Recording{file, reader}, nil
}

// Next returns the next events, or io.EOF after the last. The slice is valid until
// the next call, and the details that it points to for good. A recording that
// starts in the middle of a trace has an *events.Checkpoint first.
func (r *Recording) Next() ([]events.Event, error) {
	batch, err := r.reader.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		err = &os.PathError{Op: "read", Path: r.file.Name(), Err: err}
	}
	return batch, err
}

// CutShort reports, once Next has returned io.EOF, that the recorder was killed or
// ran out of room, or is still at work.
func (r *Recording) CutShort() bool { return r.reader.CutShort() }

// Close closes the file.
func (r *Recording) Close() error { return r.file.Close() }
