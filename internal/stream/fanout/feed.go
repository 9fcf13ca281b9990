package fanout

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/events"
)

// The reasons why a feed ends.
var (
	ErrEnded   = errors.New("the stream has ended")
	ErrRenewed = errors.New("the stream goes on in another feed")
	ErrTooSlow = errors.New("the reader fell too far behind")
)

const (
	// maxBacklogBytes is room for over 300,000 events. Feeds share their batches.
	maxBacklogBytes = 32 << 20
	detailBytes     = 512 // a guess that errs on the high side for most
)

func weigh(batch []events.Event) int {
	bytes := len(batch) * int(unsafe.Sizeof(events.Event{}))
	for i := range batch {
		if batch[i].Detail != nil {
			bytes += detailBytes
		}
	}
	return bytes
}

// Delivery is all that a feed had queued.
type Delivery struct {
	Batches [][]events.Event // not to be changed
	Marks   int              // calls of Mark; all that came before them is in Batches, or was earlier
}

// Feed is one reader's queue.
type Feed struct {
	onDrop func()

	mu      sync.Mutex
	changed sync.Cond
	queued  Delivery
	backlog int
	err     error
}

func newFeed(onDrop func()) *Feed {
	feed := &Feed{onDrop: onDrop}
	feed.changed.L = &feed.mu
	return feed
}

// offer reports whether the feed goes on.
func (f *Feed) offer(batch []events.Event, weight int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.changed.Signal()
	switch {
	case f.err != nil:
	case f.backlog > maxBacklogBytes:
		f.queued, f.err = Delivery{}, ErrTooSlow
		f.onDrop()
	default:
		f.queued.Batches = append(f.queued.Batches, batch)
		f.backlog += weight
	}
	return f.err == nil
}

func (f *Feed) end(reason error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.err = reason
	}
	f.changed.Signal()
}

// Next waits for a delivery. After the last, it returns why the feed ended.
func (f *Feed) Next() (Delivery, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.queued.Batches) == 0 && f.queued.Marks == 0 {
		if f.err != nil {
			return Delivery{}, f.err
		}
		f.changed.Wait()
	}
	delivery := f.queued
	f.queued, f.backlog = Delivery{}, 0
	return delivery, nil
}

// Mark lets the reader tell when it has all that the hub has had so far.
func (f *Feed) Mark() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil {
		f.queued.Marks++
		f.changed.Signal()
	}
}

// Cancel tells the hub that the reader has left.
func (f *Feed) Cancel() { f.end(ErrEnded) }
