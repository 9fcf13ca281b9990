package recording

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

const (
	flushInterval = 500 * time.Millisecond
	// queuedEvents, at most, wait for a slow disk; after that the tracer does, and
	// if its patience runs out, the recording ends.
	queuedEvents = 1 << 18
	patience     = 5 * time.Second
)

// RecorderOptions say what a Recorder writes.
type RecorderOptions struct {
	// Books must be new and the recorder's own. They see what the file does.
	Books stream.Books
	// Transform, if set, changes the stream on its way to the file.
	Transform stream.Transform
}

// Recorder writes a live stream to a file: off the tracer's goroutine, flushed
// twice a second, with checkpoints. The file is first touched by the first event.
type Recorder struct {
	options RecorderOptions

	mutex   sync.Mutex
	queue   []events.Event
	closing bool
	whole   bool
	wake    chan struct{} // the queue has work
	taken   chan struct{} // the queue has room
	stopped context.Context
	stop    context.CancelCauseFunc // with a nil cause after a good end

	writer *CheckpointingWriter
}

// Summary says how much was recorded.
type Summary struct{ Events, Bytes uint64 }

var errStalled = errors.New("the disk does not keep up with the events: record to a faster one")

// NewRecorder starts a recorder, which must be closed.
func NewRecorder(out io.Writer, options RecorderOptions) *Recorder {
	r := &Recorder{options: options, wake: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
	r.writer = NewCheckpointingWriter(out, options.Books)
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
	return r.writer.summary, nil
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
		if flush {
			if err := r.writer.Flush(); err != nil {
				return err
			}
		}
	}
	return r.writer.Close(r.whole)
}

func (r *Recorder) record(batch []events.Event) (err error) {
	if r.options.Transform != nil {
		if batch, err = r.options.Transform(batch); err != nil {
			return err
		}
	}
	return r.writer.Write(batch)
}
