package recording

import (
	"errors"
	"io"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// Rewrite writes a recording anew through a transform, and marks it as whole.
func Rewrite(out io.Writer, transform stream.Transform, in io.Reader) error {
	reader, err := NewReader(in)
	if err != nil {
		return err
	}
	writer, err := NewWriter(out, WriterOptions{})
	for err == nil {
		batch, unread := reader.Next()
		if errors.Is(unread, io.EOF) {
			return writer.Close()
		}
		if err = unread; err == nil {
			batch, err = transform(batch)
		}
		if err == nil {
			err = writer.Write(batch)
		}
	}
	return err
}

// Tail makes a whole recording of a Writer's later output, and decodes nothing. Each of the records is what the
// Writer gave to one call of Write. The first is a checkpoint, or else the one after the file's header.
func Tail(out io.Writer, records [][]byte) error {
	start := fileHeader()
	if len(records) > 0 && recordKind(records[0][0]) == recordCheckpoint {
		// With nothing before it, it is no longer a reader's to skip.
		header := slices.Clone(records[0][:recordHeaderSize])
		header[0] = byte(recordState)
		header[5] = headerCheck(header)
		start, records = append(start, header...), slices.Concat([][]byte{records[0][recordHeaderSize:]}, records[1:])
	}
	for _, data := range slices.Concat([][]byte{start}, records, [][]byte{appendRecord(nil, recordEnd, nil)}) {
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	return nil
}

// TailOverhead is what Tail adds to the size of its records.
const TailOverhead = fileHeaderSize + recordHeaderSize
