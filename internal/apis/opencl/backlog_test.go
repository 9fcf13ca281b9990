package opencl

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

// host is a program with a context, and queues whose handles are 1, 2 and so on.
type host struct{ *apistest.Process }

func newHost(t *testing.T, outOfOrder ...uint64) host {
	h := host{apistest.Start(t, API, apistest.Machine{})}
	h.Begin("clCreateContext")(aContext)
	for i, bits := range outOfOrder {
		h.Begin("clCreateCommandQueue", aContext, 0, 0, deviceA, bits)(uint64(i + 1))
	}
	return h
}

func (h host) buffer(handle, size uint64) {
	h.Begin("clCreateBuffer", aContext, 0, 0, 0, 0, size)(handle)
}

func (h host) listing(symbol string, list []uint64, values ...uint64) {
	h.List(list...)
	h.Call(symbol, values...)
	h.List()
}

func (h host) backlog() uint64 { return h.Books().Backlog.Now.Bytes }

// The model knows each command's predecessors outright, and finishes them by recursion.
func TestBacklogAgreesWithAModel(t *testing.T) {
	type modelCommand struct {
		queue    uint64
		before   []int
		finished bool
	}
	type modelBuffer struct {
		born, released int // in commands so far; released is -1 while it lives
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := newHost(t, 0, 0, 1)
		const unordered = 3
		var commands []*modelCommand
		var buffers []*modelBuffer
		var finish func(int)
		finish = func(i int) {
			if !commands[i].finished {
				commands[i].finished = true
				for _, earlier := range commands[i].before {
					finish(earlier)
				}
			}
		}
		eventOf := func(i int) uint64 { return uint64(1000 + i) }
		for step := range 150 {
			queue := 1 + random.Uint64N(3)
			switch choice := random.IntN(12); {
			case choice < 4:
				made := &modelCommand{queue: queue}
				var waitList []uint64
				for i, earlier := range commands {
					awaited := random.IntN(len(commands)*2) == 0
					if awaited {
						waitList = append(waitList, eventOf(i))
					}
					if awaited || earlier.queue == queue && queue != unordered {
						made.before = append(made.before, i)
					}
				}
				commands = append(commands, made)
				blocking := uint64(random.IntN(5) / 4)
				h.listing("clEnqueueReadBuffer", waitList, eventOf(len(commands)-1), queue, uint64(len(waitList)), 1, blocking)
				if blocking == 1 {
					finish(len(commands) - 1)
				}
			case choice < 7:
				buffers = append(buffers, &modelBuffer{len(commands), -1})
				h.buffer(uint64(len(buffers)), 1)
			case choice < 10:
				if i := slices.IndexFunc(buffers, func(b *modelBuffer) bool { return b.released < 0 && random.IntN(2) == 0 }); i >= 0 {
					buffers[i].released = len(commands)
					h.Call("clReleaseMemObject", uint64(i+1))
				}
			case choice == 10 && len(commands) > 0:
				i := random.IntN(len(commands))
				h.listing("clWaitForEvents", []uint64{eventOf(i)}, 1, 1)
				finish(i)
			default:
				h.Call("clFinish", queue)
				for i, c := range commands {
					if c.queue == queue {
						finish(i)
					}
				}
			}
			// A queue that is out of order settles only from its oldest command on.
			var least, most uint64
			for _, b := range buffers {
				if b.released >= 0 && slices.ContainsFunc(commands[b.born:b.released], func(c *modelCommand) bool { return !c.finished }) {
					least++
					most++
				} else if b.released >= 0 &&
					slices.ContainsFunc(commands[:b.released], func(c *modelCommand) bool { return !c.finished && c.queue == unordered }) {
					most++
				}
			}
			if got := h.backlog(); got < least || got > most {
				t.Fatalf("seed %d, step %d: the backlog has %d buffers, want %d to %d", seed, step, got, least, most)
			}
		}
	}
}

func TestAWaitWhoseReturnIsNotSeenEndsAtTheThreadsNextCall(t *testing.T) {
	h := newHost(t, 0)
	h.buffer(1, 100)
	h.Unfollowed = true
	h.Call("clEnqueueNDRangeKernel", 0, 1)
	h.Call("clReleaseMemObject", 1)
	h.Call("clFinish", 1)
	h.Thread = 2
	h.buffer(2, 1)
	expect.Equal(t, "while it may still wait", h.backlog(), 100)
	h.Thread = 1
	h.buffer(3, 1)
	expect.Equal(t, "after it", h.backlog(), 0)
}

func TestAFailedFinishSettlesNothing(t *testing.T) {
	h := newHost(t, 0)
	h.buffer(1, 100)
	h.Call("clEnqueueNDRangeKernel", 0, 1)
	h.Call("clReleaseMemObject", 1)
	h.Begin("clFinish", 1)(0xffffffdc)
	expect.Equal(t, "backlog", h.backlog(), 100)
}

func TestOpenCommandsAreBounded(t *testing.T) {
	var b backlog
	p := &program{}
	for i := range uint64(3 * maxOpenCommands) {
		b.enqueue(i/100, 0, nil, &p.out)
		if b.open > maxOpenCommands || len(b.busy) > maxBusyQueues {
			t.Fatalf("%d commands are open in %d queues", b.open, len(b.busy))
		}
	}
}

func TestEachMappingHoldsItsBuffer(t *testing.T) {
	const buffer, pointer = 5, 0x7000
	held := func(h host) uint64 { return h.Books().Memory.Outstanding }
	for _, unfollowed := range []bool{false, true} {
		h := newHost(t, 0)
		h.buffer(buffer, 100)
		h.Unfollowed = unfollowed
		h.Begin("clEnqueueMapBuffer", 0, 1, 0, 0, 1, buffer)(pointer)
		h.Begin("clEnqueueMapBuffer", 0, 1, 0, 0, 1, buffer)(pointer)
		h.Call("clReleaseMemObject", buffer)
		h.Call("clEnqueueUnmapMemObject", 0, 1, 0, 0, buffer, pointer)
		expect.Equal(t, "with one of two mappings left", held(h), 100)
		if !unfollowed {
			h.Begin("clEnqueueUnmapMemObject", 0, 1, 0, 0, buffer, pointer)(0xffffffdc)
			h.Call("clEnqueueUnmapMemObject", 0, 1, 0, 0, buffer, pointer+1)
			expect.Equal(t, "after unmaps that fail or miss", held(h), 100)
		}
		h.Call("clEnqueueUnmapMemObject", 0, 1, 0, 0, buffer, pointer)
		expect.Equal(t, "with none left", held(h), 0)
	}
}
