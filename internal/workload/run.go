package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// Find returns the scenario with a name.
func Find(name string) (Scenario, bool) {
	i := slices.IndexFunc(Scenarios, func(s Scenario) bool { return s.Name == name })
	return Scenarios[max(i, 0)], i >= 0
}

// Run plays a scenario. What the scenario leaks stays until the process ends.
func (s Scenario) Run(options generator.WorkloadOptions, timer *phases.Timer) (tally.Book, error) {
	stop := timer.Start("find device")
	device, err := cl.Choose(options.Platform, options.Device)
	stop()
	if err != nil {
		return tally.Book{}, err
	}
	options.Rounds, options.Pace = cmp.Or(options.Rounds, uint(s.rounds)), options.PaceOr(s.pace)
	r := &run{Session: cl.NewSession(device), options: options, timer: timer, random: rand.New(rand.NewPCG(options.Seed, 0))}
	// One thread makes the calls, as it would in a program of the usual kind.
	r.onThreads(1, func(int) {
		for s.play(r); options.Forever; s.play(r) {
			r.check(r.ReleaseAll())
		}
	})
	if r.failure != nil && !errors.As(r.failure, new(unsupported)) {
		return tally.Book{}, fmt.Errorf("%s on %s: %w", s.Name, device.Name, r.failure)
	}
	defer timer.Start("close book")()
	closed := r.Book()
	if r.failure != nil {
		closed.Skipped = r.failure.Error()
	}
	return closed, nil
}

// unsupported is why a scenario cannot run on a device.
type unsupported struct{ error }

// run is what a scenario works with. Its methods end the calling goroutine at the
// first error, so that a scenario reads like the program that it stands for.
type run struct {
	*cl.Session
	options generator.WorkloadOptions
	timer   *phases.Timer
	random  *rand.Rand

	context, queue *cl.Object
	round          int
	endRound       func() // nil outside the main loop

	mutex   sync.Mutex
	failure error
}

func (r *run) check(err error) {
	if err != nil {
		r.mutex.Lock()
		r.failure = cmp.Or(r.failure, err)
		r.mutex.Unlock()
		runtime.Goexit()
	}
}

func (r *run) need(supported bool, otherwise string) {
	if !supported {
		r.check(unsupported{errors.New(otherwise)})
	}
}

func (r *run) must(object *cl.Object, err error) *cl.Object {
	r.check(err)
	return object
}

func (r *run) onThreads(count int, work func(thread int)) {
	var group sync.WaitGroup
	for thread := range count {
		group.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			work(thread)
		})
	}
	group.Wait()
}

func (r *run) open() {
	defer r.timer.Start("open context")()
	r.context = r.must(r.Context())
	r.queue = r.must(r.Queue(r.context))
}

func (r *run) close() {
	defer r.timer.Start("close context")()
	r.release(r.queue, r.context)
}

// nextRound is the condition of a scenario's main loop.
func (r *run) nextRound() bool {
	if r.endRound == nil {
		r.round = 0
	} else {
		r.endRound()
		time.Sleep(r.options.Pace)
		r.round++
	}
	if r.round == int(r.options.Rounds) {
		r.endRound = nil
		return false
	}
	r.endRound = r.timer.Start("round")
	return true
}

// filled writes to a memory object, which until then may cost nothing.
func (r *run) filled(object *cl.Object, err error) *cl.Object {
	r.check(err)
	r.check(r.Fill(r.queue, object, 1))
	return object
}

func (r *run) buffer(size uint64) *cl.Object {
	return r.filled(r.Buffer(r.context, cl.Usual, cl.ReadWrite, size))
}

func (r *run) release(objects ...*cl.Object) {
	for _, object := range objects {
		r.check(r.Release(object))
	}
}

// expect reads a buffer back, and checks that each byte has a value.
func (r *run) expect(buffer *cl.Object, value byte) {
	data := make([]byte, buffer.Size())
	r.release(r.must(r.Read(r.queue, buffer, data)))
	if bytes.Count(data, []byte{value}) != len(data) {
		r.check(errors.New("a buffer does not hold what was written to it"))
	}
}
