package serve

import (
	"cmp"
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

var errNoHistory = errors.New("there is no history")

// segment is a part of the recording that starts with a checkpoint, or with the trace.
type segment struct {
	begin             time.Duration
	bytes, stateBytes int
	records           [][]byte // only ever appended to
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
	writer   *recording.Writer // to the last segment; nil while there is no history
	now      time.Duration
	// reached counts the times that everything asked for by a mark was recorded.
	reached int
	ended   bool
}

// startHistory must come before the hub's first event.
func startHistory(source *fanout.Hub, span time.Duration, maxBytes int) *history {
	h := &history{source: source, span: span, maxBytes: maxBytes}
	h.progress.L = &h.mu
	_, h.feed = source.Subscribe(func() {})
	_ = h.restart(nil) // only a state can fail, and there is none yet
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
		var state []events.Event
		state, h.feed = h.source.Subscribe(func() {})
		if h.restart(state) != nil { // it is over the limit of a recording, for now
			h.reached++
			h.progress.Broadcast()
			h.mu.Unlock()
			time.Sleep(h.span / segmentsPerHistory)
			h.mu.Lock()
		}
		h.feed.Mark()
	}
	h.trim()
	return h.feed
}

func (h *history) record(delivery fanout.Delivery) error {
	if h.writer == nil {
		return errNoHistory
	}
	for _, batch := range delivery.Batches {
		if err := h.writer.Write(batch); err != nil {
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

// Write takes one record from the writer.
func (h *history) Write(record []byte) (int, error) {
	if len(h.segments) > 0 { // before that comes the file's header, which is not kept
		last := h.segments[len(h.segments)-1]
		last.records, last.bytes = append(last.records, slices.Clone(record)), last.bytes+len(record)
	}
	return len(record), nil
}

func (h *history) restart(state []events.Event) (err error) {
	h.segments = nil
	if h.writer, err = recording.NewWriter(h, recording.WriterOptions{}); err != nil {
		return err
	}
	return h.open(state)
}

func (h *history) open(state []events.Event) error {
	opened := &segment{}
	if len(state) > 0 {
		opened.begin = state[0].Time
	}
	h.segments, h.now = append(h.segments, opened), opened.begin
	err := h.writer.Write(state)
	if opened.stateBytes = opened.bytes; err != nil {
		h.segments, h.writer = nil, nil
	}
	return err
}

func (h *history) segmentIsFull() bool {
	last := h.segments[len(h.segments)-1]
	return h.now-last.begin >= h.span/segmentsPerHistory || last.bytes-last.stateBytes >= h.maxBytes/segmentsPerHistory
}

// rotate ends the segment with what the old feed still has. The new feed's
// checkpoint opens the next.
func (h *history) rotate() error {
	old := h.feed
	state, renewed := h.source.Renew(old)
	h.feed = renewed
	for {
		delivery, err := old.Next()
		if errors.Is(err, fanout.ErrRenewed) {
			return cmp.Or(h.writer.Flush(), h.open(state))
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
		total += kept.bytes
	}
	for len(h.segments) > 2 && (total > h.maxBytes || h.now-h.segments[1].begin >= h.span) {
		total -= h.segments[0].bytes
		h.segments = slices.Delete(h.segments, 0, 1)
	}
	h.bytes.Store(int64(total))
}

// excerpt is some of the history, oldest segment first.
type excerpt []segment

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
		return nil, errNoHistory
	}
	err := h.writer.Flush()
	var captured excerpt
	for _, kept := range h.segments {
		captured = append(captured, *kept)
	}
	return captured, err
}

// size is that of its file.
func (e excerpt) size() int64 {
	bytes := recording.TailOverhead
	for _, part := range e {
		bytes += part.bytes
	}
	return int64(bytes)
}

func (e excerpt) writeTo(out io.Writer) error {
	var records [][]byte
	for _, part := range e {
		records = append(records, part.records...)
	}
	return recording.Tail(out, records)
}
