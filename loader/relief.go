package loader

import (
	"sync/atomic"

	"github.com/gpumemtop/gpumemtop/internal/source/ring"
)

// relief keeps the ring from filling while the drainer is late. On a busy machine any goroutine
// can be, by a tenth of a second and whatever its thread's priority: it waits for Go's
// collector and scheduler, whose threads have none.
type relief struct {
	ring    *ring.Reader
	waiter  *waiter
	stopped chan struct{}
}

func startRelief(k *kernel, reader *ring.Reader, drainer *waiter) (*relief, error) {
	own, err := newWaiter(k.Ring.FD())
	if err != nil {
		return nil, err
	}
	r := &relief{ring: reader, waiter: own, stopped: make(chan struct{})}
	above := uint64(k.Ring.MaxEntries() / 4)
	atomic.StoreUint64(&k.shared.SpillAbove, above)
	go func() {
		hurry()
		defer close(r.stopped)
		_ = own.rawPoller.Control(func(poller uintptr) { reader.KeepRoom(poller, above, drainer.doorbell.Fd()) })
	}()
	return r, nil
}

func (r *relief) stop() {
	r.ring.StopKeepingRoom()
	r.waiter.ring()
	<-r.stopped
	r.waiter.close()
}
