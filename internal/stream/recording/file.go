package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// File is a recording that can be read many times, and from its checkpoints. If
// it is still being written, it ends where it did when it was opened. A pipe can
// be read once, from its start.
type File struct {
	*os.File
	// Size is 0 for a pipe.
	Size int64
	path string
	pipe bool
	used bool
}

// OpenWith opens a recording with a function like os.OpenFile; "-" is standard input.
func OpenWith(path string, open func(string, int, os.FileMode) (*os.File, error)) (*File, error) {
	f := &File{File: os.Stdin, path: path}
	var err error
	if path != "-" {
		if f.File, err = open(path, os.O_RDONLY, 0); err != nil {
			return nil, f.Explain(err)
		}
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(f.Explain(err), f.Close())
	}
	if f.pipe = !info.Mode().IsRegular(); !f.pipe {
		f.Size = info.Size()
	}
	return f, nil
}

// Explain puts the file's name before an error that came from reading it.
func (f *File) Explain(err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("read %s: %w", f.path, err)
}

var errPipe = errors.New("this needs a file that can be read twice, not a pipe")

// Rewind returns a reader of the whole recording.
func (f *File) Rewind() (*Reader, error) {
	if !f.pipe {
		return NewReader(io.NewSectionReader(f.File, 0, f.Size))
	}
	if f.used {
		return nil, errPipe
	}
	f.used = true
	return NewReader(f.File)
}

// Mark is where a checkpoint lies. No event before it is later than Time.
type Mark struct {
	Time   time.Duration
	Offset int64
}

// From returns a reader whose first event is the checkpoint at a mark.
func (f *File) From(mark Mark) (*Reader, error) {
	return newReaderAt(io.NewSectionReader(f.File, mark.Offset, f.Size-mark.Offset), mark.Offset)
}

// Marks lists the checkpoints in order, from the headers of records alone.
func (f *File) Marks() ([]Mark, error) {
	if _, err := f.Rewind(); err != nil {
		return nil, err
	}
	if f.pipe {
		return nil, errPipe
	}
	var marks []Mark
	var raw [recordHeaderSize + binary.MaxVarintLen64]byte
	for offset := int64(fileHeaderSize); offset+recordHeaderSize <= f.Size; {
		n, err := f.ReadAt(raw[:], offset)
		if n < recordHeaderSize {
			return nil, err
		}
		header, err := parseRecordHeader((*[recordHeaderSize]byte)(raw[:]))
		if err != nil {
			return nil, damaged(offset, err)
		}
		end := offset + recordHeaderSize + int64(header.length)
		if header.kind == recordEnd || end > f.Size {
			break
		}
		if header.kind.isCheckpoint() {
			at, _, err := leadingTime(raw[recordHeaderSize:n])
			if err != nil || (len(marks) > 0 && at < marks[len(marks)-1].Time) {
				return nil, damaged(offset, errMalformed)
			}
			marks = append(marks, Mark{Time: at, Offset: offset})
		}
		offset = end
	}
	return marks, nil
}

// Offset is how far into its file the reader has come.
func (r *Reader) Offset() int64 { return r.offset }
