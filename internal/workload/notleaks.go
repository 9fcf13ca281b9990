package workload

import "github.com/gpumemtop/gpumemtop/internal/workload/cl"

// work is a round that leaves nothing behind.
func (r *run) work() { r.release(r.buffer(512 * kib)) }

func warmUp(r *run) {
	r.open()
	var cache []*cl.Object
	for r.nextRound() {
		if r.round < min(int(r.options.Rounds)/3, 100) {
			cache = append(cache, r.buffer(mib))
		}
		r.work()
	}
	r.release(cache...)
	r.close()
}

func workspace(r *run) {
	r.open()
	var space *cl.Object
	for r.nextRound() {
		if r.round == int(r.options.Rounds)/2 {
			space = r.buffer(32 * mib)
		}
		r.work()
	}
	r.release(space)
	r.close()
}

func sawtooth(r *run) {
	r.open()
	var cache []*cl.Object
	for r.nextRound() {
		if cache = append(cache, r.buffer(4*mib)); len(cache) == 12 {
			r.release(cache...)
			cache = nil
		}
	}
	r.release(cache...)
	r.close()
}

// retry asks for too much at first, which fails without taking memory from others.
func retry(r *run) {
	r.open()
	var cache []*cl.Object
	for r.nextRound() {
		if len(cache) == 10 {
			r.refused(r.Buffer(r.context, cl.Usual, cl.ReadWrite, r.tooLarge()))
			r.release(cache...)
			cache = nil
		}
		cache = append(cache, r.buffer(2*mib))
	}
	r.release(cache...)
	r.close()
}
