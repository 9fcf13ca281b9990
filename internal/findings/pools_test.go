package findings_test

import (
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
)

// torch plays PyTorch's allocator.
type torch struct {
	scripted.Process
	inUse, reserved uint64
	sizes           map[scripted.Object]uint64
}

func startTorch() *torch {
	p := start()
	p.Info(p.ID, &events.Deep{})
	return &torch{Process: p, sizes: map[scripted.Object]uint64{}}
}

func (t *torch) line(number int, purpose string) scripted.Process {
	at := t.At(tensorAt(number)...)
	t.Last().Detail.(*events.Stack).Purpose = purpose
	return at
}

func (t *torch) segment(at scripted.Process, mibs uint64) scripted.Object {
	t.reserved += mibs * mib
	return at.Segment(mibs * mib)
}

func (t *torch) tensor(at scripted.Process, segment scripted.Object, offset, mibs uint64) scripted.Object {
	block := at.Block(segment, offset*mib, mibs*mib)
	t.inUse, t.sizes[block] = t.inUse+mibs*mib, mibs*mib
	at.Level(t.inUse, t.reserved)
	return block
}

func (t *torch) free(block scripted.Object) {
	t.Release(block)
	t.inUse -= t.sizes[block]
}

func (t *torch) runOut(at scripted.Process, mibs uint64) {
	at.RunOut(scripted.DevicePointer, mibs*mib+2, "CUDA_ERROR_OUT_OF_MEMORY")
	at.Level(t.inUse, t.reserved)
	at.PoolRunsOut(mibs * mib)
}

func TestALeakInsideAWarmCache(t *testing.T) {
	p := startTorch()
	longBatch, batch, kept := p.line(7, ""), p.line(10, ""), p.line(14, "")
	cache := p.segment(longBatch, 4000)
	p.free(p.tensor(longBatch, cache, 0, 3000))
	loop(p.Process, 100, 20*ms, func(i int) {
		p.free(p.tensor(batch, cache, 3000, 64))
		p.tensor(kept, cache, uint64(2*i), 2)
	})
	first := expectFirst(t, p.Process, "growth", "train.py:14", "100 made, none freed", "move it to the CPU")
	expectLines(t, first.Held, "200 train.py:14")
	expectLines(t, viewOf(p.Process).Peak, "3000 train.py:7", "1000 free in PyTorch's pool")
}

func TestACacheThatGrowsWithTheBatchIsNoLeak(t *testing.T) {
	p := startTorch()
	batch := p.line(10, "")
	loop(p.Process, 60, 50*ms, func(i int) { p.free(p.tensor(batch, p.segment(batch, uint64(20+i)), 0, uint64(20+i))) })
	p.Exit()
	expectKinds(t, p.Process)
}

func TestOnePassThroughAModelIsNoLeak(t *testing.T) {
	for steps, want := range map[int]string{1: "peak", 10: "growth"} {
		p := startTorch()
		batch, forward := p.line(9, ""), p.line(10, "activations")
		cache, offset := p.segment(batch, 1000), uint64(0)
		for range steps {
			p.free(p.tensor(batch, cache, 999, 1))
			loop(p.Process, 24, 30*ms, func(int) { offset++; p.tensor(forward, cache, offset, 1) })
		}
		p.Exit()
		expectFirst(t, p.Process, want, "train.py:10")
	}
}

func TestOutOfMemoryWithTooMuchInUse(t *testing.T) {
	p := startTorch()
	weights, forward, backward := p.line(31, "parameters"), p.line(52, "activations"), p.line(53, "gradients")
	p.tensor(weights, p.segment(weights, 1000), 0, 1000)
	p.tensor(forward, p.segment(forward, 6500), 0, 6400)
	driverSays(p.Process, 8000*mib)
	p.runOut(backward, 192)
	expectKinds(t, p.Process, "out_of_memory")
	first := expectFirst(t, p.Process, "out_of_memory", "6.2 GiB for activations at step (train.py:52)", "train.py:31",
		"train.py:53", "192.0 MiB", "batch")
	expectLines(t, first.Held, "6400 train.py:52 activations", "1000 train.py:31 parameters",
		"500 context and code, by the driver's figure", "100 free in PyTorch's pool")
}

func TestOutOfMemoryUnderAFractionIsNoNeighboursFault(t *testing.T) {
	p := startTorch()
	neighbour, forward := p.Start("neighbour"), p.line(52, "")
	p.tensor(forward, p.segment(forward, 800), 0, 800)
	p.Sample(events.DriverUse{Device: p.Device, Bytes: 4000 * mib},
		events.DriverUse{Process: neighbour.ID, Device: p.Device, Bytes: 3000 * mib})
	forward.PoolRunsOut(100 * mib)
	first := expectFirst(t, p.Process, "out_of_memory", "app (PID 101) held 800.0 MiB", "train.py:52", "limit that is set")
	expectLines(t, first.Held, "800 train.py:52")
}

func TestOutOfMemoryBecauseOfANeighbour(t *testing.T) {
	p := startTorch()
	forward := p.line(52, "")
	p.Start("hog").Line(3).Buffer(7000 * mib)
	p.tensor(forward, p.segment(forward, 800), 0, 800)
	p.runOut(forward, 1000)
	expectFirst(t, p.Process, "out_of_memory", "hog (PID 102) held 6.8 GiB", "main.c:3", "only 800.0 MiB", "train.py:52",
		"End or shrink hog")
}

func TestOutOfMemoryByFragmentation(t *testing.T) {
	p := startTorch()
	large, small := p.line(11, ""), p.line(12, "")
	loop(p.Process, 20, ms, func(int) {
		segment := p.segment(large, 380)
		p.free(p.tensor(large, segment, 0, 380))
		p.tensor(small, segment, 0, 12)
	})
	p.runOut(p.line(17, ""), 2000)
	expectFirst(t, p.Process, "out_of_memory", "fragmentation", "20 small blocks from step (train.py:12), 240.0 MiB in all",
		"7.2 GiB in 20 segments",
		"train.py:17", "expandable_segments")
}

func TestOutOfMemoryBecauseOfAnotherPool(t *testing.T) {
	p := startTorch()
	p.At(native("tsl::BFCAllocator::Extend(unsigned long)", site+"jax_plugins/xla_cuda_plugin.so"),
		python("<module>", "/u/a.py", 7)).Segment(6000 * mib)
	p.runOut(p.line(10, ""), 4000)
	expectFirst(t, p.Process, "out_of_memory", "another pool", "XLA's pool, had reserved 5.9 GiB at a.py:7", "train.py:10",
		"XLA_PYTHON_CLIENT_PREALLOCATE")
}

func TestTheLineThatGrowsAClosedPoolIsNotSaidToKeepIt(t *testing.T) {
	const bin = 4<<20 + 256<<10 - 1 // what pyopencl's pool takes for 4 MiB
	p := start().At(native("pyopencl::memory_pool<cl_allocator>::allocate", site+"pyopencl/_cl.so"), python("flux", "/u/a.py", 14))
	loop(p, 30, 50*time.Millisecond, func(int) { p.Buffer(bin) })
	expectFirst(t, p, "growth", "pyopencl's pool grows", "cannot be seen into", "a.py:14", "any line", "without the pool")
	if pools := viewOf(p).Processes[0].Pools; len(pools) != 1 || pools[0].Name != "pyopencl" || pools[0].Reserved != 30*bin ||
		pools[0].InUse != nil {
		t.Errorf("pools: %+v", pools)
	}
}

func TestAPreallocatedPoolIsFullBeforeTheDevice(t *testing.T) {
	p := startTorch()
	for _, e := range p.Events {
		if named, ok := e.Detail.(*events.Type); ok && named.Pool != "" {
			named.Pool = "xla"
		}
	}
	step := p.At(python("<module>", "/u/a.py", 7))
	pool := p.segment(step, 2000)
	loop(p.Process, 100, time.Second, func(i int) { p.tensor(step, pool, uint64(10*i), 10) })
	expectFirst(t, p.Process, "growth", "XLA's pool is full in about 99 seconds")
}
