package serve

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stream/fanout"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

// segmentsPerHistory trades the cost of checkpoints against keeping more than was asked.
const segmentsPerHistory = 4

// segment is a recording of its own, which starts with a checkpoint or with the trace.
type segment struct {
	begin      time.Duration
	stateBytes int
	data       []byte // only ever appended to
}

func (s *segment) Write(data []byte) (int, error) {
	s.data = append(s.data, data...)
	return len(data), nil
}

// history is the rolling recording, in memory. It covers its span unless that takes
// more than maxBytes, but always keeps the two latest segments.
type history struct {
	source   *fanout.Hub
	span     time.Duration
	maxBytes int
	bytes    atomic.Int64

	// mu is held while a delivery is recorded.
	mu       sync.Mutex
	progress sync.Cond
	feed     *fanout.Feed
	segments []*segment
	writer   *recording.Writer // of the last segment
	now      time.Duration
	// reached counts the times that everything asked for by a mark was recorded.
	reached      int
	begun, ended bool
}

// startHistory must come before the hub's first event.
func startHistory(source *fanout.Hub, span time.Duration, maxBytes int) *history {
	h := &history{source: source, span: span, maxBytes: maxBytes, feed: source.Subscribe(func() {})}
	h.progress.L = &h.mu
	go func() {
		for feed := h.feed; feed != nil; {
			feed = h.take(feed.Next())
		}
	}()
	return h
}

// take returns the feed to read next, or nil at the end of the stream.
func (h *history) take(delivery fanout.Delivery, err error) *fanout.Feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		err = h.record(delivery)
	}
	if err == nil && h.segmentIsFull() {
		err = h.rotate()
	}
	switch {
	case errors.Is(err, fanout.ErrEnded):
		h.ended, h.feed = true, nil
		h.progress.Broadcast()
	case err != nil: // what came before the hole leads to no state that we know
		h.feed.Cancel()
		h.begun = true
		h.segments, h.writer, h.feed = nil, nil, h.source.Subscribe(func() {})
		h.feed.Mark()
	}
	h.trim()
	return h.feed
}

func (h *history) record(delivery fanout.Delivery) (err error) {
	for _, batch := range delivery.Batches {
		_, opens := batch[0].Detail.(*events.Checkpoint)
		if opens {
			err = h.open(batch)
		} else {
			err = h.writer.Write(batch)
		}
		if err != nil {
			return err
		}
		h.now = batch[len(batch)-1].Time
	}
	if delivery.Marks > 0 {
		h.reached++
		h.progress.Broadcast()
	}
	return nil
}

func (h *history) open(state []events.Event) (err error) {
	opened := &segment{begin: state[0].Time}
	if h.writer, err = recording.NewWriter(opened, recording.WriterOptions{Fast: true}); err != nil {
		return err
	}
	if h.begun { // before the first event there is no state to keep
		if err := h.writer.Write(state); err != nil {
			return err
		}
	}
	opened.stateBytes, h.begun = len(opened.data), true
	h.segments = append(h.segments, opened)
	return nil
}

func (h *history) segmentIsFull() bool {
	last := h.segments[len(h.segments)-1]
	return h.now-last.begin >= h.span/segmentsPerHistory || len(last.data)-last.stateBytes >= h.maxBytes/segmentsPerHistory
}

// rotate ends the segment with what the old feed still has. The new feed's
// checkpoint opens the next.
func (h *history) rotate() error {
	old := h.feed
	h.feed = h.source.Renew(old)
	for {
		delivery, err := old.Next()
		if errors.Is(err, fanout.ErrRenewed) {
			return h.writer.Flush()
		}
		if err == nil {
			err = h.record(delivery)
		}
		if err != nil {
			return err
		}
	}
}

func (h *history) trim() {
	total := 0
	for _, kept := range h.segments {
		total += len(kept.data)
	}
	for len(h.segments) > 2 && (total > h.maxBytes || h.now-h.segments[1].begin >= h.span) {
		total -= len(h.segments[0].data)
		h.segments = slices.Delete(h.segments, 0, 1)
	}
	h.bytes.Store(int64(total))
}

// excerpt is some of the history, oldest segment first.
type excerpt [][]byte

// capture returns the history up to all that the hub has had.
func (h *history) capture() (excerpt, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.ended {
		h.feed.Mark()
	}
	for before := h.reached; h.reached == before && !h.ended; {
		h.progress.Wait()
	}
	if h.writer == nil {
		return nil, errors.New("there is no history")
	}
	err := h.writer.Flush()
	var captured excerpt
	for _, kept := range h.segments {
		captured = append(captured, kept.data)
	}
	return captured, err
}

func (e excerpt) size() (bytes int64) {
	for _, data := range e {
		bytes += int64(len(data))
	}
	return bytes
}

// writeTo joins the segments into one recording.
func (e excerpt) writeTo(out io.Writer) error {
	writer, err := recording.NewWriter(out, recording.WriterOptions{})
	for i := 0; i < len(e) && err == nil; i++ {
		err = copyEvents(writer, e[i])
	}
	if err != nil {
		return err
	}
	return writer.Close()
}

func copyEvents(writer *recording.Writer, data []byte) error {
	reader, err := recording.NewReader(bytes.NewReader(data))
	for err == nil {
		var batch []events.Event
		if batch, err = reader.Next(); err == nil {
			err = writer.Write(batch)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
