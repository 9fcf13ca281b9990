package workload

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/workload/book"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
)

func enqueueFailure(r *run) {
	r.need(r.CPU || r.options.Exhaust, "it would fill the device, which other programs would feel; --exhaust allows that")
	r.open()
	held := r.buffer(16 * mib)
	for range r.rounds() {
		if r.CPU {
			r.overflowHost()
		} else {
			r.overflow(r.MaxBuffer, r.Memory/r.MaxBuffer+2)
		}
	}
	r.release(held)
	r.close()
}

// overflow makes and uses up to count buffers, until the runtime refuses.
func (r *run) overflow(size, count uint64) {
	var made []*cl.Object
	var err error
	for ; err == nil && count > 0; count-- {
		var buffer *cl.Object
		if buffer, err = r.Buffer(r.context, cl.Usual, cl.ReadWrite, size); err != nil {
			r.Note("the runtime backs buffers at once, so the creation failed and no enqueue did")
			break
		}
		made = append(made, buffer)
		err = r.Fill(r.queue, buffer, 1)
	}
	if err == nil {
		r.Note("nothing failed: the runtime gave more memory than there is")
	} else if !errors.As(err, new(*book.Refusal)) {
		r.Note("the failure came only after the enqueue: %v", err)
	}
	r.release(made...)
}

// overflowHost makes a CPU device small, by a limit on this process's address space.
func (r *run) overflowHost() {
	const headroom = 384 * mib // Go's runtime dies if it cannot grow
	size := min(r.MaxBuffer, 1024*mib)
	r.need(size > headroom, "the device's largest buffer is too small to run out of memory with")
	var pages uint64
	statm, err := os.ReadFile("/proc/self/statm")
	r.check(err)
	_, err = fmt.Sscan(string(statm), &pages)
	r.check(err)
	var old unix.Rlimit
	r.check(unix.Getrlimit(unix.RLIMIT_AS, &old))
	r.check(unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: min(pages*uint64(os.Getpagesize())+headroom, old.Cur), Max: old.Max}))
	r.overflow(size, 1)
	r.check(unix.Setrlimit(unix.RLIMIT_AS, &old))
}
