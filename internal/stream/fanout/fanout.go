// Package fanout shares one stream of events among readers that join at any time,
// none of which can hold it up.
package fanout

import (
	"slices"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// Books follow a stream and can sum it up, as a monitor does.
type Books interface {
	Apply([]events.Event)
	Checkpoint() *events.Checkpoint
}

// Hub keeps the books, and gives each feed a checkpoint and all that follows it.
type Hub struct {
	mu     sync.Mutex
	books  Books
	now    time.Duration
	feeds  []*Feed
	closed bool
}

// New returns a hub that alone feeds the books.
func New(books Books) *Hub { return &Hub{books: books} }

// Apply is a stream.Sink.
func (h *Hub) Apply(batch []events.Event) {
	if len(batch) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.books.Apply(batch)
	h.now = batch[len(batch)-1].Time
	if len(h.feeds) == 0 {
		return
	}
	shared, weight := slices.Clone(batch), weigh(batch)
	h.feeds = slices.DeleteFunc(h.feeds, func(feed *Feed) bool { return !feed.offer(shared, weight) })
}

// Subscribe starts a feed. If it falls too far behind it is dropped, and onDrop,
// which must not block, is called.
func (h *Hub) Subscribe(onDrop func()) *Feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.subscribe(onDrop)
}

// Renew ends a feed after what it has queued, and starts another at that very event.
func (h *Hub) Renew(old *Feed) *Feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	old.end(ErrRenewed)
	return h.subscribe(old.onDrop)
}

func (h *Hub) subscribe(onDrop func()) *Feed {
	feed := newFeed(onDrop)
	if h.closed {
		feed.end(ErrEnded)
		return feed
	}
	feed.offer([]events.Event{{Time: h.now, Detail: h.books.Checkpoint()}}, 0)
	h.feeds = append(h.feeds, feed)
	return feed
}

// Close ends every feed after what it has queued.
func (h *Hub) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, feed := range h.feeds {
		feed.end(ErrEnded)
	}
	h.feeds, h.closed = nil, true
}
