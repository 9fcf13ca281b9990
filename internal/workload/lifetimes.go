package workload

import (
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
)

func mapped(r *run) {
	r.open()
	for r.nextRound() {
		buffer := r.buffer(mib)
		first, second := r.must(r.Map(r.queue, buffer)), r.must(r.Map(r.queue, buffer))
		r.check(r.Unmap(r.queue, first))
		r.check(r.Unmap(r.queue, second))
		r.release(buffer)
	}
	if r.options.Forever {
		r.close()
		return
	}
	// Nothing can unmap this buffer, whose handle is no longer valid. The context stays open,
	// since runtimes differ in whether its end takes the mapping along.
	buffer := r.filled(r.Buffer(r.context, cl.Usual, cl.ReadWrite|cl.AllocHostPointer, 4*mib))
	r.must(r.Map(r.queue, buffer))
	r.release(buffer)
	r.work() // it adds to the peak only if the mapping holds the buffer
}

func queued(r *run) {
	const buffers, size = 8, 2 * mib
	r.open()
	for r.nextRound() {
		gate := r.must(r.Gate(r.context))
		open := sync.OnceValue(func() error { return r.OpenGate(gate) })
		// A runtime may block in the release until the command has run.
		impatient := time.AfterFunc(5*time.Second, func() { _ = open() })
		for range buffers {
			buffer := r.must(r.Buffer(r.context, cl.Usual, cl.ReadWrite, size))
			r.check(r.FillAfter(r.queue, buffer, gate))
			r.release(buffer)
		}
		r.NoteBacklog(buffers, size)
		if !impatient.Stop() {
			r.Note("the runtime waits in a release for the buffer's commands")
		}
		r.check(open())
		r.check(r.Finish(r.queue))
		r.release(gate)
	}
	r.close()
}
