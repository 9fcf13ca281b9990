package workload

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

func enqueueFailure(r *run) {
	r.need(!r.GPU || r.options.Exhaust, "it would fill the device, which other programs would feel; --exhaust allows that")
	r.need(r.GPU || r.Native, "the device is no GPU, and runs no native kernels")
	r.open()
	held := r.buffer(16 * mib)
	for r.nextRound() {
		if r.GPU {
			r.overflowDevice()
		} else {
			r.overflowHost()
		}
	}
	r.release(held)
	r.close()
}

// overflowDevice makes and uses buffers until the runtime refuses.
func (r *run) overflowDevice() {
	var made []*cl.Object
	var err error
	for err == nil && uint64(len(made)) < r.Memory/r.MaxBuffer+2 {
		var buffer *cl.Object
		if buffer, err = r.Buffer(r.context, cl.Usual, cl.ReadWrite, r.MaxBuffer); err != nil {
			r.Note("the runtime backs buffers at once, so the creation failed and no enqueue did")
			break
		}
		made = append(made, buffer)
		err = r.Fill(r.queue, buffer, 1)
	}
	r.noteOverflow(err)
	r.release(made...)
}

func (r *run) noteOverflow(err error) {
	if err == nil {
		r.Note("nothing failed: the runtime gave more memory than there is")
	} else if !errors.As(err, new(*tally.Refusal)) {
		r.Note("the failure came only after the enqueue: %v", err)
	}
}

// overflowHost makes a CPU device small, by a limit on this process's address space.
// What then does not fit is a kernel's arguments: PoCL aborts if it is a buffer.
func (r *run) overflowHost() {
	const size, headroom = 1024 * mib, 512 * mib // Go's runtime dies if it cannot grow
	arguments, err := unix.Mmap(-1, 0, size, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	r.check(err)
	var pages uint64
	statm, err := os.ReadFile("/proc/self/statm")
	r.check(err)
	_, err = fmt.Sscan(string(statm), &pages)
	r.check(err)
	var old unix.Rlimit
	r.check(unix.Getrlimit(unix.RLIMIT_AS, &old))
	r.check(unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: min(pages*uint64(os.Getpagesize())+headroom, old.Cur), Max: old.Max}))
	r.noteOverflow(r.RunNative(r.queue, arguments))
	r.check(errors.Join(unix.Setrlimit(unix.RLIMIT_AS, &old), r.Finish(r.queue), unix.Munmap(arguments)))
}
