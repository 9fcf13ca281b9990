// Package fanout shares one stream of events among readers that join at any time,
// none of which can hold it up.
package fanout

import (
	"slices"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// Hub keeps the books, and gives each feed a checkpoint and all that follows it.
type Hub struct {
	mu     sync.Mutex
	books  stream.Books
	now    time.Duration
	feeds  []*Feed
	closed bool
}

// New returns a hub that alone feeds the books.
func New(books stream.Books) *Hub { return &Hub{books: books} }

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

// Subscribe returns the state so far, as the first batch of a stream, and a feed of the rest. If the
// feed falls too far behind it is dropped, and onDrop, which must not block, is called.
func (h *Hub) Subscribe(onDrop func()) (state []events.Event, rest *Feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state(), h.newFeed(onDrop)
}

// SubscribeToPart is Subscribe for a reader that takes its own part of the books. They stand still meanwhile.
func (h *Hub) SubscribeToPart(take func(now time.Duration), onDrop func()) *Feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	take(h.now)
	return h.newFeed(onDrop)
}

// Renew ends a feed after what it has queued, and subscribes again at that very event.
func (h *Hub) Renew(old *Feed) (state []events.Event, rest *Feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old.end(ErrRenewed)
	return h.state(), h.newFeed(old.onDrop)
}

func (h *Hub) state() []events.Event {
	return []events.Event{{Time: h.now, Detail: h.books.Checkpoint()}}
}

func (h *Hub) newFeed(onDrop func()) *Feed {
	feed := newFeed(onDrop)
	if h.closed {
		feed.end(ErrEnded)
	} else {
		h.feeds = append(h.feeds, feed)
	}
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
