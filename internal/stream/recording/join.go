package recording

import (
	"errors"
	"io"

	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// Join writes recordings that follow each other as one, which it marks as whole.
func Join(out io.Writer, transform stream.Transform, parts ...io.Reader) error {
	writer, err := NewWriter(out, WriterOptions{})
	for i := 0; i < len(parts) && err == nil; i++ {
		err = appendPart(writer, transform, parts[i])
	}
	if err != nil {
		return err
	}
	return writer.Close()
}

func appendPart(writer *Writer, transform stream.Transform, part io.Reader) error {
	reader, err := NewReader(part)
	if err != nil {
		return err
	}
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			batch, err = transform(batch)
		}
		if err == nil {
			err = writer.Write(batch)
		}
		if err != nil {
			return err
		}
	}
}
