package capture

import (
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/clock"
)

// maxStall bounds the wait for a probe that was preempted while it wrote a record.
const maxStall = time.Second

// Inbox holds samples until their calls ask for them. It is safe for concurrent use.
type Inbox struct {
	polled     uint64 // the ring's position at the last Poll
	mutex      sync.Mutex
	ring       Records // nil once closed
	assembler  assembler
	nextExpiry uint64
}

// NewInbox reads a link's records. codeChanged must not call the Inbox.
func NewInbox(link Link, codeChanged func(CodeChange)) *Inbox {
	return &Inbox{ring: link.Records, assembler: newAssembler(link.ResendCodes, codeChanged)}
}

// Now reads the probes' clock.
func Now() uint64 { return uint64(clock.Monotonic()) }

// Poll empties the ring, unless another goroutine is at it. It reports whether
// records have come since the last time.
func (in *Inbox) Poll() (busy bool) {
	if !in.mutex.TryLock() {
		return true
	}
	defer in.mutex.Unlock()
	if in.ring != nil {
		written := in.ring.Written()
		busy, in.polled = written != in.polled, written
	}
	if !in.drain() || len(in.assembler.threads)+len(in.assembler.waiting) == 0 {
		return busy
	}
	if in.assembler.now = Now(); in.assembler.now > in.nextExpiry {
		in.assembler.expire()
		in.nextExpiry = in.assembler.now + uint64(time.Second)
	}
	return busy
}

func (in *Inbox) drain() (complete bool) {
	if in.ring == nil || in.ring.Consumed() == in.ring.Written() {
		return true
	}
	in.assembler.now = Now()
	return in.ring.Drain(in.assembler.add)
}

// drainUntil reads what the ring holds now, and stops early once done.
func (in *Inbox) drainUntil(done func() bool) {
	if in.ring == nil || done() {
		return
	}
	end, deadline := in.ring.Written(), time.Now().Add(maxStall)
	for !in.drain() && in.ring.Consumed() < end && !done() && time.Now().Before(deadline) {
		time.Sleep(50 * time.Microsecond)
	}
}

// CatchUp reads all that the ring holds now.
func (in *Inbox) CatchUp() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.drainUntil(func() bool { return false })
}

// Take returns the sample that a call's token names, or nil if it was dropped.
func (in *Inbox) Take(token uint32) *Sample {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.drainUntil(func() bool { return in.assembler.waiting[token] != nil })
	return in.assembler.take(token)
}

// Forget drops what is left of a process that has exited.
func (in *Inbox) Forget(process uint32) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.drainUntil(func() bool { return false })
	in.assembler.forget(process)
}

// Close lets go of the records.
func (in *Inbox) Close() error {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	reader := in.ring
	if in.ring = nil; reader == nil {
		return nil
	}
	return reader.Close()
}
