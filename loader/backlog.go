package loader

import (
	"cmp"
	"sync"

	"github.com/gpumemtop/gpumemtop/internal/source"
)

const (
	chunkBytes = 128 << 10
	// maxWaitingBytes is about six million calls. Beyond it the kernel's ring fills,
	// and the probes count what they drop.
	maxWaitingBytes = 320 << 20
	spareChunks     = 8
)

// waitingBytes is the memory for calls that have left the kernel's ring.
func waitingBytes(config source.Config) int {
	return int(min(cmp.Or(config.BacklogBytes, maxWaitingBytes), maxWaitingBytes))
}

// spillBytes is the relief's part of it. The backlog has the rest.
func spillBytes(config source.Config) int { return waitingBytes(config) / 5 }

// backlog is the queue from the drainer and the tracker to the deliverer. It
// lets the ring be emptied while the handler is busy.
type backlog struct {
	mutex   sync.Mutex
	changed sync.Cond
	items   []item
	bytes   int
	limit   int
	spare   [][]byte
	closed  chan struct{}
}

// item is records, or a function to run in their order.
type item struct {
	records []byte
	run     func()
}

func newBacklog(config source.Config) *backlog {
	b := &backlog{limit: waitingBytes(config) - spillBytes(config), closed: make(chan struct{})}
	b.changed.L = &b.mutex
	return b
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// push queues a chunk of records, and returns an empty one to fill next.
func (b *backlog) push(chunk []byte) []byte {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for b.bytes >= b.limit && !isClosed(b.closed) {
		b.changed.Wait()
	}
	defer b.changed.Broadcast()
	if last := len(b.items) - 1; last >= 0 && len(chunk) <= cap(b.items[last].records)-len(b.items[last].records) {
		b.items[last].records = append(b.items[last].records, chunk...)
		return chunk[:0]
	}
	b.items = append(b.items, item{records: chunk})
	b.bytes += cap(chunk)
	if last := len(b.spare) - 1; last >= 0 {
		chunk, b.spare = b.spare[last], b.spare[:last]
		return chunk
	}
	return make([]byte, 0, chunkBytes)
}

func (b *backlog) post(run func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.items = append(b.items, item{run: run})
	b.changed.Broadcast()
}

// wait returns once all that was queued has been delivered.
func (b *backlog) wait() {
	done := make(chan struct{})
	// The deliverer pauses after each item, so the second runs after the first's pause.
	b.post(func() {})
	b.post(func() { close(done) })
	select {
	case <-done:
	case <-b.closed:
	}
}

// take recycles the last item and waits for the next. It also says whether a quarter
// of the room is taken.
func (b *backlog) take(last item) (next item, behind, ok bool) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if last.records != nil && len(b.spare) < spareChunks {
		b.spare = append(b.spare, last.records[:0])
	}
	for len(b.items) == 0 && !isClosed(b.closed) {
		b.changed.Wait()
	}
	if isClosed(b.closed) {
		return item{}, false, false
	}
	next, b.items[0] = b.items[0], item{}
	b.items = b.items[1:]
	b.bytes -= cap(next.records)
	b.changed.Broadcast()
	return next, b.bytes > b.limit/4, true
}

func (b *backlog) close() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	close(b.closed)
	b.changed.Broadcast()
}
