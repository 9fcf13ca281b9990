package loader

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/probes"
	"github.com/gpumemtop/gpumemtop/internal/ring"
	"github.com/gpumemtop/gpumemtop/internal/watch"
)

// While calls come, the ring is read on a timer, and no call pays for a wake-up.
// Once they stop, the next one wakes us.
const (
	busyWait  = 2 * time.Millisecond
	calmWait  = 20 * time.Millisecond
	tickEvery = 240 * time.Millisecond
	busyBytes = 16 << 10 // read in calmWait
)

// drainer moves records from the kernel's ring to the backlog.
type drainer struct {
	kernel     *kernel
	ring       *ring.Reader
	notes      notes
	discoverer *discoverer
	handler    watch.Handler
	auditor    auditor

	poller, doorbell int
	requests         chan catchUp
	stopping         atomic.Bool
	stopped          chan struct{}

	chunk []byte
	// news are the records for the discoverer. They wait until their chunk is queued,
	// so that what it says of them comes after them.
	news     [][]byte
	lastTick uint64
}

type catchUp struct {
	audit bool
	done  chan struct{}
}

func newDrainer(k *kernel, notes notes, discoverer *discoverer, handler watch.Handler) (*drainer, error) {
	reader, err := ring.Open(k.Ring)
	if err != nil {
		return nil, err
	}
	d := &drainer{
		kernel: k, ring: reader, notes: notes, discoverer: discoverer, handler: handler,
		auditor:  auditor{kernel: k, notes: notes, discoverer: discoverer},
		requests: make(chan catchUp, 16), stopped: make(chan struct{}), chunk: make([]byte, 0, chunkBytes),
	}
	var pollerErr, doorbellErr error
	d.poller, pollerErr = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	d.doorbell, doorbellErr = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	// Edge-triggered: a ring that merely holds records must not end a wait.
	edge := &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET}
	if err := errors.Join(pollerErr, doorbellErr,
		unix.EpollCtl(d.poller, unix.EPOLL_CTL_ADD, k.Ring.FD(), edge),
		unix.EpollCtl(d.poller, unix.EPOLL_CTL_ADD, d.doorbell, edge)); err != nil {
		return nil, errors.Join(fmt.Errorf("wait on the ring: %w", err), reader.Close())
	}
	runtime.AddCleanup(d, func(fd int) { unix.Close(fd) }, d.doorbell)
	return d, nil
}

func (d *drainer) run() {
	// On a loaded machine this thread must still run before the ring fills. It ends
	// with the goroutine, so nothing else inherits its priority.
	runtime.LockOSThread()
	_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), -10) // a help, not a need
	defer close(d.stopped)
	defer d.ring.Close()
	defer unix.Close(d.poller)
	wait := calmWait
	for !d.stopping.Load() {
		before := d.ring.Consumed()
		select {
		case request := <-d.requests:
			d.round(true, request.audit)
			close(request.done)
		default:
			d.round(false, false)
		}
		read := time.Duration(d.ring.Consumed() - before)
		switch {
		case len(d.requests) > 0:
			continue
		case read == 0 && wait != busyWait:
			wait = tickEvery
		case read*calmWait >= busyBytes*min(wait, calmWait):
			wait = busyWait
		default:
			wait = calmWait
		}
		d.sleep(wait)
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
	var ready [2]unix.EpollEvent
	_, _ = unix.EpollWait(d.poller, ready[:], int(wait.Milliseconds())) // an interruption just ends the wait
}

// round reads the ring once. If whole, it waits for records that are being written.
func (d *drainer) round(whole, audit bool) {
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
	d.handler.Drained()
	d.auditor.report(findings)
	for _, record := range d.news {
		d.discoverer.hear(record)
	}
	d.news = nil
	if tick && d.ring.Consumed() >= end {
		d.lastTick = began
		d.notes.tick(began)
	}
}

func (d *drainer) take(record []byte) {
	switch typeOf(record) {
	case probes.BpfRecordTypeRECORD_CALL:
	case probes.BpfRecordTypeRECORD_MAPPING, probes.BpfRecordTypeRECORD_LEADER_EXIT:
		d.news = append(d.news, slices.Clone(record))
		return
	default:
		d.news = append(d.news, slices.Clone(record))
	}
	if len(d.chunk)+lengthBytes+len(record) > cap(d.chunk) {
		d.flush()
	}
	d.chunk = appendRecord(d.chunk, record)
}

func (d *drainer) flush() {
	if len(d.chunk) > 0 {
		d.chunk = d.notes.queue.push(d.chunk)
	}
}

func (d *drainer) ringDoorbell() {
	_, _ = unix.Write(d.doorbell, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // fails only after 2⁶⁴ rings
}

// catchUp returns once all that the probes have written so far has been passed on.
func (d *drainer) catchUp(audit bool) {
	request := catchUp{audit: audit, done: make(chan struct{})}
	select {
	case d.requests <- request:
		d.ringDoorbell()
	case <-d.stopped:
	}
	select {
	case <-request.done:
	case <-d.stopped:
	}
}

func (d *drainer) stop() {
	d.stopping.Store(true)
	d.ringDoorbell()
}
