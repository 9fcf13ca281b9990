package workload

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

func steady(r *run) {
	r.open()
	weights := r.buffer(16 * mib)
	for r.nextRound() {
		input, output := r.buffer(256*kib), r.buffer(256*kib)
		written := r.must(r.Write(r.queue, input, bytes.Repeat([]byte{byte(r.round)}, 256*kib)))
		copied := r.must(r.Copy(r.queue, input, output, written))
		r.expect(output, byte(r.round))
		r.release(written, copied, input, output)
	}
	r.release(weights)
	r.close()
}

func retain(r *run) {
	r.open()
	via := cl.WithoutStatus
	if !r.Properties {
		r.Note("left out clCreateBufferWithProperties, which needs OpenCL 3.0")
	} else if trial, err := r.Buffer(r.context, cl.WithProperties, cl.ReadWrite, kib); err != nil {
		r.Note("left out a call: %v", err)
	} else {
		via = cl.WithProperties
		r.release(trial)
	}
	for r.nextRound() {
		shared := r.filled(r.Buffer(r.context, via, cl.ReadWrite|cl.AllocHostPointer, mib))
		for range 1 + r.round%4 {
			r.check(r.Retain(shared))
			r.check(r.Retain(r.context))
		}
		r.release(shared)
		other := r.buffer(64 * kib) // it adds to the peak only if shared is still there
		for range 1 + r.round%4 {
			r.release(shared, r.context)
		}
		r.release(other)
	}
	r.close()
}

func subBuffers(r *run) {
	r.open()
	for r.nextRound() {
		whole := r.buffer(4 * mib)
		front := r.filled(r.SubBuffer(whole, 0, mib))
		back := r.filled(r.SubBuffer(whole, 2*mib, 2*mib))
		r.release(whole, front)
		other := r.buffer(mib) // it adds to the peak only if back holds whole
		r.check(r.Fill(r.queue, back, 2))
		r.release(back, other)
	}
	r.close()
}

func svm(r *run) {
	r.need(r.SVM, "the device has no shared virtual memory")
	r.open()
	for r.nextRound() {
		first := r.filled(r.AllocateSVM(r.context, 2*mib))
		second := r.filled(r.AllocateSVM(r.context, 300*kib))
		if alias, err := r.Alias(r.context, first); err == nil {
			r.release(alias)
		} else {
			r.Note("left out a buffer over SVM: %v", err)
		}
		if r.round%3 == 0 {
			r.release(first, second)
		} else {
			r.check(r.FreeSVMQueued(r.queue, r.round%3 == 2, first, second))
		}
	}
	r.close()
}

func kernels(r *run) {
	r.need(r.Compiler, "the device has no compiler")
	r.open()
	program := r.must(r.Program(r.context, "kernel void triple(global uchar *data) { data[get_global_id(0)] *= 3; }"))
	kernel := r.must(r.Kernel(program, "triple"))
	r.release(program)
	if r.Images {
		r.release(r.must(r.Sampler(r.context)))
	}
	data := r.buffer(4 * kib)
	value := byte(1)
	for r.nextRound() {
		launched := r.must(r.Launch(r.queue, kernel, data))
		r.check(r.Retain(launched))
		value *= 3
		r.expect(data, value)
		r.release(launched, launched, r.must(r.UserEvent(r.context)), r.must(r.Marker(r.queue)))
	}
	r.check(r.Finish(r.queue))
	r.release(kernel, data)
	r.close()
}

// threads uses few of its buffers, so that most handles are reused at once.
func threads(r *run) {
	const threadCount, perRound = 8, 100
	r.open()
	for r.nextRound() {
		r.onThreads(threadCount, func(thread int) {
			sizes := rand.New(rand.NewPCG(r.options.Seed, uint64(r.round*threadCount+thread)))
			queue := r.must(r.Queue(r.context))
			for i := range perRound {
				buffer := r.must(r.Buffer(r.context, cl.Usual, cl.ReadWrite, 1+sizes.Uint64N(256*kib)))
				if i%25 == 0 {
					r.check(r.Fill(queue, buffer, 1))
				}
				r.release(buffer)
			}
			r.release(queue)
		})
		if r.failure != nil {
			runtime.Goexit()
		}
	}
	r.close()
}

// tooLarge is no more than it need be, since simulators abort at sizes that the host lacks.
func (r *run) tooLarge() uint64 { return 2 * r.Memory }

// refused takes the result of a call that should fail. Runtimes differ in what they
// let pass, and the book has the truth either way.
func (r *run) refused(object *cl.Object, err error) {
	if err == nil {
		r.Note("the runtime accepted an object of %d B that it was expected to refuse", object.Size())
		r.release(object)
	} else if !errors.As(err, new(*tally.Refusal)) {
		r.check(err)
	}
}

func failures(r *run) {
	r.open()
	kept := r.buffer(mib)
	for r.nextRound() {
		r.refused(r.Buffer(r.context, cl.Usual, cl.ReadWrite, 0))
		r.refused(r.Buffer(r.context, cl.Usual, cl.ReadWrite, r.tooLarge()))
		r.refused(r.Buffer(r.context, cl.WithoutStatus, cl.ReadWrite, r.tooLarge()))
		r.refused(r.Buffer(r.context, cl.Usual, cl.UseHostPointer, 4*kib))
		r.refused(r.SubBuffer(kept, 0, 2*mib))
		if r.SVM {
			r.refused(r.AllocateSVM(r.context, 0))
			r.refused(r.AllocateSVM(r.context, r.tooLarge()))
		}
		if r.ReleaseNothing() == nil {
			r.Note("the runtime accepted the release of a null object")
		}
	}
	r.release(kept)
	r.close()
}

// spike writes to only a corner of its large buffer, since all of it would take
// far longer than the spike should last.
func spike(r *run) {
	r.open()
	floor := r.buffer(8 * mib)
	for r.nextRound() {
		large := r.must(r.Buffer(r.context, cl.Usual, cl.ReadWrite, min(256*mib, r.MaxBuffer)))
		r.release(r.must(r.Write(r.queue, large, make([]byte, 4*kib))))
		time.Sleep(time.Millisecond)
		r.release(large)
	}
	r.release(floor)
	r.close()
}

func clock(r *run) {
	r.open()
	for r.nextRound() {
		r.check(r.MeasureClock(r.context))
	}
	r.close()
}
