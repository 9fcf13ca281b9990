package loader

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/source/ring"
)

// While calls come, the ring is read on a timer, or when an eighth of it is full, and
// no call pays for a wake-up of its own. Once they stop, the next one wakes us.
const (
	busyWait  = 2 * time.Millisecond // while stacks are being copied, whose ring wakes nobody
	calmWait  = 20 * time.Millisecond
	tickEvery = 500 * time.Millisecond
)

// drainer moves records from the kernel's ring to the backlog.
type drainer struct {
	kernel  *kernel
	ring    *ring.Reader
	tell    messenger
	tracker *tracker
	handler source.Handler
	auditor auditor

	waiter   *waiter
	relief   *relief
	requests chan catchUp
	stopping atomic.Bool
	stopped  chan struct{}

	chunk []byte
	// news are the records for the tracker. They wait until their chunk is queued,
	// so that what it says of them comes after them.
	news     [][]byte
	lastTick uint64
}

type catchUp struct {
	audit bool
	done  chan struct{}
}

func newDrainer(k *kernel, tell messenger, tracker *tracker, handler source.Handler) (*drainer, error) {
	reader, err := ring.Open(k.Ring, spillBytes(tracker.config))
	if err != nil {
		return nil, err
	}
	d := &drainer{
		kernel: k, ring: reader, tell: tell, tracker: tracker, handler: handler,
		auditor:  auditor{kernel: k, tell: tell, tracker: tracker},
		requests: make(chan catchUp, 16), stopped: make(chan struct{}), chunk: make([]byte, 0, chunkBytes),
	}
	if d.waiter, err = newWaiter(k.Ring.FD()); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	if d.relief, err = startRelief(k, reader, d.waiter); err != nil {
		d.waiter.close()
		return nil, errors.Join(err, reader.Close())
	}
	return d, nil
}

func (d *drainer) run() {
	hurry() // new processes wait for its news
	defer close(d.stopped)
	defer d.ring.Close()
	defer d.waiter.close()
	defer d.relief.stop()
	for !d.stopping.Load() {
		before, busy := d.ring.Consumed(), false
		select {
		case request := <-d.requests:
			busy = d.round(true, request.audit)
			close(request.done)
		default:
			busy = d.round(false, false)
		}
		switch {
		case len(d.requests) > 0:
		case busy:
			d.sleep(busyWait)
		case d.ring.Consumed() != before:
			d.sleep(calmWait)
		default:
			d.sleep(tickEvery)
		}
	}
}

func (d *drainer) sleep(wait time.Duration) {
	wakeAbove := uint64(d.kernel.Ring.MaxEntries() / 8)
	if wait == tickEvery {
		wakeAbove = 0
	}
	atomic.StoreUint64(&d.kernel.shared.WakeAbove, wakeAbove)
	if d.ring.Written()-d.ring.Consumed() > wakeAbove {
		wait = time.Millisecond
	}
	if wait == tickEvery {
		d.waiter.park(wait)
	} else {
		d.waiter.block(wait)
	}
}

// round reads the ring once. If whole, it waits for records that are being written.
// It reports whether the handler wants the next round soon.
func (d *drainer) round(whole, audit bool) (busy bool) {
	began := now()
	tick := audit || began-d.lastTick >= uint64(tickEvery)*3/4
	var findings []finding
	if tick {
		findings = d.auditor.inspect(began, audit)
	}
	end := d.ring.Written()
	d.ring.Drain(d.take)
	for (whole || len(findings) > 0) && d.ring.Consumed() < end {
		runtime.Gosched()
		d.ring.Drain(d.take)
	}
	d.flush()
	busy = d.handler.Drained()
	d.auditor.report(findings)
	for _, record := range d.news {
		d.tracker.hear(record)
	}
	d.news = nil
	if tick && d.ring.Consumed() >= end {
		d.lastTick = began
		d.tell.tick(began)
	}
	return busy
}

func (d *drainer) take(record []byte) {
	switch typeOf(record) {
	case probes.BpfRecordTypeRECORD_CALL:
		if concerns(d.tracker.config.Table, record) {
			d.news = append(d.news, slices.Clone(record))
		}
	case probes.BpfRecordTypeRECORD_PROCESS, probes.BpfRecordTypeRECORD_FORK,
		probes.BpfRecordTypeRECORD_EXEC, probes.BpfRecordTypeRECORD_EXIT:
		d.news = append(d.news, slices.Clone(record))
	default:
		d.news = append(d.news, slices.Clone(record))
		return
	}
	if len(d.chunk)+ring.WordBytes+len(record) > cap(d.chunk) {
		d.flush()
	}
	d.chunk = ring.Append(d.chunk, record)
}

func (d *drainer) flush() {
	if len(d.chunk) > 0 {
		d.chunk = d.tell.queue.push(d.chunk)
	}
}

// catchUp returns once all that the probes have written so far has been passed on.
func (d *drainer) catchUp(audit bool) {
	request := catchUp{audit: audit, done: make(chan struct{})}
	select {
	case d.requests <- request:
		d.waiter.ring()
	case <-d.stopped:
	}
	select {
	case <-request.done:
	case <-d.stopped:
	}
}

func (d *drainer) stop() {
	d.stopping.Store(true)
	d.waiter.ring()
}
