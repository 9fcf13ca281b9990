package recording

import (
	"io"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// CheckpointingWriter is a Writer that adds checkpoints, so that a player can seek. Its output is
// first touched by the first event.
type CheckpointingWriter struct {
	out        io.Writer
	books      stream.Books
	writer     *Writer
	summary    Summary
	checkpoint checkpointSchedule
}

// NewCheckpointingWriter needs new books of its own.
func NewCheckpointingWriter(out io.Writer, books stream.Books) *CheckpointingWriter {
	return &CheckpointingWriter{out: out, books: books}
}

// Write adds events.
func (c *CheckpointingWriter) Write(batch []events.Event) (err error) {
	if c.writer == nil && len(batch) > 0 {
		if c.writer, err = NewWriter(c.out, WriterOptions{}); err != nil {
			return err
		}
	}
	for len(batch) > 0 {
		part := wholeCalls(batch, blockEvents)
		batch = batch[len(part):]
		if err := c.addCheckpointBefore(&part[0]); err != nil {
			return err
		}
		if err := c.writer.Write(part); err != nil {
			return err
		}
		c.books.Apply(part)
		c.summary.Events += uint64(len(part))
	}
	return nil
}

// Flush writes all the events so far to the output.
func (c *CheckpointingWriter) Flush() error {
	if c.writer == nil {
		return nil
	}
	return c.writer.Flush()
}

// Close flushes and, if the stream was whole, adds the mark that says so.
func (c *CheckpointingWriter) Close(whole bool) error {
	if c.writer == nil {
		return nil
	}
	err := c.writer.Flush()
	if whole {
		err = c.writer.Close()
	}
	c.summary.Bytes = uint64(c.writer.written)
	return err
}

// wholeCalls returns about n events, and never a part of a call's.
func wholeCalls(batch []events.Event, n int) []events.Event {
	for n < len(batch) && batch[n].Traits&events.SameCall != 0 {
		n++
	}
	return batch[:min(n, len(batch))]
}

// checkpointSchedule spaces checkpoints so that they add at most an eighth to the
// file, and take a bounded time for each event, however large the state grows.
type checkpointSchedule struct {
	notBeforeEvent uint64
	notBeforeByte  int64
}

const minEventsBetweenCheckpoints = 1 << 14

func (c *CheckpointingWriter) addCheckpointBefore(next *events.Event) error {
	w, due := c.writer, c.checkpoint
	early := c.summary.Events < max(due.notBeforeEvent, minEventsBetweenCheckpoints) || w.written < due.notBeforeByte
	if early || next.Traits&events.SameCall != 0 {
		return nil
	}
	if err := w.Flush(); err != nil {
		return err
	}
	checkpoint, before := c.books.Checkpoint(), w.written
	if len(checkpoint.State) <= maxStateBytes {
		if err := w.Write([]events.Event{{Time: w.block.time, Detail: checkpoint}}); err != nil {
			return err
		}
	}
	c.checkpoint = checkpointSchedule{
		notBeforeEvent: c.summary.Events + uint64(max(minEventsBetweenCheckpoints, len(checkpoint.State)/2)),
		notBeforeByte:  w.written + 8*(w.written-before),
	}
	return nil
}
