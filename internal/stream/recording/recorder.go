package recording

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

const (
	flushInterval = 500 * time.Millisecond
	// queuedEvents, at most, wait for a slow disk; after that the tracer does, and
	// if its patience runs out, the recording ends.
	queuedEvents = 1 << 18
	patience     = 5 * time.Second
)

// Books follow a stream and can sum it up, as a monitor does.
type Books interface {
	Apply([]events.Event)
	Checkpoint() *events.Checkpoint
}

// RecorderOptions say what a Recorder writes.
type RecorderOptions struct {
	// Books must be new and the recorder's own. They see what the file does.
	Books  Books
	Redact bool
}

// Recorder writes a live stream to a file: off the tracer's goroutine, flushed
// twice a second, with checkpoints. The file is first touched by the first event.
type Recorder struct {
	out     io.Writer
	options RecorderOptions

	mutex   sync.Mutex
	queue   []events.Event
	closing bool
	whole   bool
	wake    chan struct{} // the queue has work
	taken   chan struct{} // the queue has room
	stopped context.Context
	stop    context.CancelCauseFunc // with a nil cause after a good end

	writer     *Writer
	summary    Summary
	checkpoint checkpointSchedule
}

// Summary says how much was recorded.
type Summary struct{ Events, Bytes uint64 }

var errStalled = errors.New("the disk does not keep up with the events: record to a faster one")

// NewRecorder starts a recorder, which must be closed.
func NewRecorder(out io.Writer, options RecorderOptions) *Recorder {
	r := &Recorder{out: out, options: options, wake: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
	r.stopped, r.stop = context.WithCancelCause(context.Background())
	go func() { r.stop(r.work()) }()
	return r
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Apply is a stream.Sink. After a failure it drops what it is given.
func (r *Recorder) Apply(batch []events.Event) {
	for !r.enqueue(batch) {
		select {
		case <-r.taken:
		case <-r.stopped.Done():
		case <-time.After(patience):
			r.stop(errStalled)
		}
	}
}

func (r *Recorder) enqueue(batch []events.Event) bool {
	if r.stopped.Err() != nil {
		return true
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.queue) >= queuedEvents {
		return false
	}
	r.queue = append(r.queue, batch...)
	signal(r.wake)
	return true
}

// Stopped is done once recording is. If that is before Close, Close says why.
func (r *Recorder) Stopped() context.Context { return r.stopped }

// Close writes what is queued and, if the stream was whole, the mark that says so.
func (r *Recorder) Close(whole bool) (Summary, error) {
	r.mutex.Lock()
	r.closing, r.whole = true, whole
	r.mutex.Unlock()
	signal(r.wake)
	<-r.stopped.Done()
	if err := context.Cause(r.stopped); !errors.Is(err, context.Canceled) {
		return Summary{}, err
	}
	return r.summary, nil
}

func (r *Recorder) work() error {
	ticker := time.NewTicker(flushInterval)
	defer ticker.Stop()
	var batch []events.Event
	for closing := false; !closing; {
		flush := false
		select {
		case <-r.wake:
		case <-ticker.C:
			flush = true
		case <-r.stopped.Done():
			return nil
		}
		r.mutex.Lock()
		batch, r.queue, closing = r.queue, batch[:0], r.closing
		r.mutex.Unlock()
		signal(r.taken)
		if err := r.record(batch); err != nil {
			return err
		}
		if flush && r.writer != nil {
			if err := r.writer.Flush(); err != nil {
				return err
			}
		}
	}
	return r.end()
}

func (r *Recorder) end() error {
	if r.writer == nil {
		return nil
	}
	err := r.writer.Flush()
	if r.whole {
		err = r.writer.Close()
	}
	r.summary.Bytes = uint64(r.writer.written)
	return err
}

func (r *Recorder) record(batch []events.Event) (err error) {
	if len(batch) == 0 {
		return nil
	}
	for i := 0; r.options.Redact && i < len(batch); i++ {
		if batch[i].Detail, err = redacted(batch[i].Detail); err != nil {
			return err
		}
	}
	if r.writer == nil {
		if r.writer, err = NewWriter(r.out, WriterOptions{}); err != nil {
			return err
		}
	}
	for len(batch) > 0 {
		part := wholeCalls(batch, blockEvents)
		batch = batch[len(part):]
		if err := r.addCheckpointBefore(&part[0]); err != nil {
			return err
		}
		if err := r.writer.Write(part); err != nil {
			return err
		}
		r.options.Books.Apply(part)
		r.summary.Events += uint64(len(part))
	}
	return nil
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

func (r *Recorder) addCheckpointBefore(next *events.Event) error {
	w, due := r.writer, r.checkpoint
	if r.summary.Events < max(due.notBeforeEvent, minEventsBetweenCheckpoints) || w.written < due.notBeforeByte || next.Traits&events.SameCall != 0 {
		return nil
	}
	if err := w.Flush(); err != nil {
		return err
	}
	checkpoint, before := r.options.Books.Checkpoint(), w.written
	if len(checkpoint.State) <= maxStateBytes {
		if err := w.Write([]events.Event{{Time: w.block.time, Detail: checkpoint}}); err != nil {
			return err
		}
	}
	r.checkpoint = checkpointSchedule{
		notBeforeEvent: r.summary.Events + uint64(max(minEventsBetweenCheckpoints, len(checkpoint.State)/2)),
		notBeforeByte:  w.written + 8*(w.written-before),
	}
	return nil
}
