package workload

import (
	"os"
	"os/exec"

	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
)

func leak(r *run) {
	r.open()
	for r.nextRound() {
		scratch := r.buffer(2 * mib)
		r.buffer(256 * kib)
		r.release(scratch)
	}
	r.close()
}

// contextLeak has few rounds, since a GPU's driver may take half a gigabyte for each context.
func contextLeak(r *run) {
	for r.nextRound() {
		r.open()
		input, output := r.buffer(mib), r.buffer(mib)
		r.must(r.Write(r.queue, input, make([]byte, kib)))
		r.release(input, output)
		r.close()
	}
}

func eventLeak(r *run) {
	r.open()
	input, output := r.buffer(64*kib), r.buffer(64*kib)
	for r.nextRound() {
		for range 10 {
			copyThrough(r, input, output)
		}
	}
	r.release(input, output)
	r.close()
}

// copyThrough stands for a library's function, whose caller never sees the event that it leaks.
func copyThrough(r *run, input, output *cl.Object) {
	written := r.must(r.Write(r.queue, input, make([]byte, kib)))
	copied := r.must(r.Copy(r.queue, input, output, written))
	r.check(r.Finish(r.queue))
	r.release(copied)
}

func retainLeak(r *run) {
	r.open()
	for r.nextRound() {
		buffer := r.buffer(256 * kib)
		r.check(r.Retain(buffer))
		r.release(buffer)
	}
	r.close()
}

func frameLeak(r *run) {
	r.open()
	for r.nextRound() {
		header := r.buffer(4 * kib)
		var frames []*cl.Object
		for range 8 {
			frames = append(frames, r.buffer(300*kib))
		}
		r.release(frames[:6]...)
		r.release(header)
	}
	r.close()
}

// ratchet's pool serves a request from its largest block, or else adds a larger one.
func ratchet(r *run) {
	r.open()
	var largest *cl.Object
	for r.nextRound() {
		if wanted := uint64(512+32*r.round) * kib; largest == nil || largest.Size() < wanted {
			largest = r.buffer(wanted)
		}
	}
	r.close()
}

// neighbour stands for an engine that measures free memory twice, and finds a
// difference that is none of its own doing.
func neighbour(r *run) {
	self, err := os.Executable()
	r.check(err)
	r.open()
	weights := r.buffer(32 * mib)
	for r.nextRound() {
		r.check(generator.Run(exec.Command(self, append([]string{"spike", "--rounds=1"}, r.options.Args()...)...)))
	}
	r.release(weights)
	r.close()
}
