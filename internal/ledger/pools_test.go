package ledger

import (
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func atPeak(s snapshot.Site) snapshot.Level     { return s.AtPeak }
func atPoolPeak(s snapshot.Site) snapshot.Level { return s.AtPoolPeak }

// poolFigures are in use, its peak, and reserved.
func poolFigures(pool snapshot.Pool) [3]uint64 {
	return [3]uint64{pool.InUse.Outstanding, pool.InUse.Peak, pool.Reserved}
}

func TestBlocksCountInTheirPoolAlone(t *testing.T) {
	p := scripted.New().Start("train")
	segment := p.Line(1).Segment(1000)
	p.Line(2).Block(segment, 0, 100)
	p.Level(100, 1000)
	p.Release(p.Line(3).Block(segment, 100, 600))
	p.Line(4).Block(segment, 100, 200)
	view := foldResuming(t, p.Events)
	got := view.Processes[0]
	equal(t, "the whole", figuresOf(view.Memory), figures{1000, 1000, 0})
	equal(t, "APIs and kinds", [3]uint64{uint64(len(got.ByAPI)), got.ByAPI["cuda"].Peak, got.ByKind[events.KindDevice].Peak},
		[3]uint64{1, 1000, 1000})
	equal(t, "the pool", poolFigures(got.Pools[0]), [3]uint64{300, 700, 1000})
	equal(t, "at the pool's peak", byLine(got, atPoolPeak), map[int]uint64{2: 100, 3: 600})
	equal(t, "the segment's site", [2]string{got.Sites[0].Tier.String(), got.Sites[0].Reserves}, [2]string{"counted", "pytorch"})
	equal(t, "a block's site", [2]string{got.Sites[1].Tier.String(), got.Sites[1].Pool}, [2]string{"inside", "pytorch"})
}

func TestABlockDoesNotKeepItsSegment(t *testing.T) {
	p := scripted.New().Start("train")
	segment := p.Segment(1000)
	p.Block(segment, 0, 100)
	p.Release(segment)
	equal(t, "outstanding", fold(t, p.Events).Memory.Outstanding, 0)
}

func TestEachDeviceHasItsOwnPool(t *testing.T) {
	p := scripted.New().Start("train").Line(1)
	first := p.Block(p.Segment(1000), 0, 700)
	p.Device = scripted.GPU1
	segment := p.Segment(500)
	p.Block(segment, 0, 100)
	p.Release(first)
	p.Block(segment, 100, 300)
	got := foldResuming(t, p.Events).Processes[0]
	equal(t, "pools", [2][3]uint64{poolFigures(got.Pools[0]), poolFigures(got.Pools[1])},
		[2][3]uint64{{0, 700, 1000}, {400, 400, 500}})
	equal(t, "their joint peak", got.InUse.Peak, 800)
}

func TestAPoolIsExactAfterALateAttach(t *testing.T) {
	p := scripted.New().Start("train")
	p.Gap(events.GapLateAttach)
	old := scripted.Object{Handle: 1 << 30}
	p.Line(1).Block(old, 0, 100)
	p.Level(5100, 8000)
	p.Release(scripted.Object{Type: scripted.Tensor, Handle: 7})
	p.Level(4100, 8000)
	p.Line(2).Block(old, 100, 50)
	got := foldResuming(t, p.Events).Processes[0]
	pool := got.Pools[0]
	equal(t, "the pool", poolFigures(pool), [3]uint64{4150, 5100, 8000})
	equal(t, "unseen now and at the peak", [2]uint64{pool.Unseen, pool.UnseenAtPeak}, [2]uint64{4000, 5000})
	equal(t, "late, and reserved known", [2]bool{pool.Late, pool.ReservedKnown}, [2]bool{true, true})
	equal(t, "at the peak", byLine(got, atPeak), map[int]uint64{1: 100})

	// Only the driver shows that segments from before the trace were given back.
	p.Release(scripted.Object{Type: scripted.DevicePointer, Handle: 7})
	equal(t, "known at once", fold(t, p.Events).Processes[0].Pools[0].ReservedKnown, false)
	p.Wait(2 * time.Second)
	p.Sample(events.DriverUse{Process: p.ID, Device: scripted.GPU0, Bytes: 4500})
	pool = foldResuming(t, p.Events).Processes[0].Pools[0]
	equal(t, "reserved", pool.Reserved, 4500)
	equal(t, "known", pool.ReservedKnown, false)
	p.Line(2).Block(old, 150, 1)
	p.Level(4151, 4200)
	pool = foldResuming(t, p.Events).Processes[0].Pools[0]
	equal(t, "after its next call", [2]any{pool.Reserved, pool.ReservedKnown}, [2]any{uint64(4200), true})
}

func TestReservedFallsWhenTheCacheIsEmptied(t *testing.T) {
	for name, grow := range map[string]func(p scripted.Process) (segments []scripted.Object, block scripted.Object){
		"one segment": func(p scripted.Process) ([]scripted.Object, scripted.Object) {
			segment := p.Segment(600)
			return []scripted.Object{segment}, p.Block(segment, 0, 500)
		},
		"an expandable segment": func(p scripted.Process) ([]scripted.Object, scripted.Object) {
			pages := []scripted.Object{p.Allocate(scripted.Physical, 300), p.Allocate(scripted.Physical, 300)}
			return pages, p.Block(scripted.Object{Handle: 1 << 40}, 0, 500)
		},
	} {
		p := scripted.New().Start("train")
		reserved := func() uint64 { return foldResuming(t, p.Events).Processes[0].Pools[0].Reserved }
		p.Block(p.Segment(100), 0, 10)
		p.Level(10, 100)
		workspace := p.Segment(77)
		segments, block := grow(p)
		p.Level(510, 700)
		p.Release(block, workspace)
		equal(t, name+": after another library's free", reserved(), 700)
		p.Release(segments...)
		equal(t, name+": emptied", reserved(), 100)
		segments, block = grow(p) // back at the last level, so none is sent
		equal(t, name+": grown again", reserved(), 700)
		p.Block(p.Segment(50), 0, 50)
		p.Level(560, 750)
		p.Release(append(segments, block)...)
		p.Release(p.Segment(1))
		equal(t, name+": emptied again", reserved(), 150)
		extra := p.Segment(900)
		p.Release(p.Block(extra, 0, 900))
		p.Level(60, 1050)
		p.Release(extra)
		segments, block = grow(p) // to less than the last level
		p.Level(560, 750)
		p.Release(append(segments, block)...)
		equal(t, name+": emptied a third time", reserved(), 150)
	}
}

// JAX maps its segments, and tells no totals.
func TestAMappedSegmentIsFoundByItsBlock(t *testing.T) {
	p := scripted.New().Start("train")
	reserved := func() uint64 { return foldResuming(t, p.Events).Processes[0].Pools[0].Reserved }
	mapped := func(address, size uint64) (physical, mapping scripted.Object) {
		physical = p.Allocate(scripted.Physical, size)
		p.Child(scripted.Mapping, physical)
		p.Last().Handle, p.Last().Size = address, size
		return physical, scripted.Object{Type: scripted.Mapping, Handle: address}
	}
	_, first := mapped(1<<40, 1000)
	p.Block(first, 900, 10)
	mapped(2<<40, 77)
	p.Block(first, 0, 10)
	equal(t, "beside another library's", reserved(), 1000)
	physical, second := mapped(3<<40, 500)
	block := p.Block(second, 0, 10)
	equal(t, "grown", reserved(), 1500)
	p.Release(block, second, physical)
	equal(t, "given back", reserved(), 1000)
}

func TestAPoolThatIsNotWatchedHasNoUse(t *testing.T) {
	p := scripted.New().Start("train")
	p.Info(0, &events.Type{ID: scripted.Tensor, Name: "tensor", API: "pytorch", Pool: "pytorch", Deep: true})
	p.Segment(1000)
	p.Level(900, 1000)
	p.PoolRunsOut(200)
	got := foldResuming(t, p.Events).Processes[0]
	equal(t, "in use", [2]*snapshot.Usage{got.InUse, got.Pools[0].InUse}, [2]*snapshot.Usage{})
	equal(t, "at the failure", got.Failures[0].Pools, []snapshot.PoolState{{Name: "pytorch", InUse: 900, Reserved: 1000,
		Unseen: 900}})
}

func TestAMissedFreeInAPoolIsAGap(t *testing.T) {
	p := scripted.New().Start("train")
	p.Block(p.Segment(1000), 0, 100)
	p.Level(0, 1000)
	equal(t, "certainty", fold(t, p.Events).Certainty, snapshot.Doubtful)
}

func TestTheRuntimesOwnPoolCountsAsMemoryToo(t *testing.T) {
	p := scripted.New().Start("train")
	async := func(line int, size uint64) scripted.Object {
		o := p.Line(line).Allocate(scripted.DevicePointer, size)
		p.Last().Traits = events.Pooled
		return o
	}
	p.Release(async(1, 500))
	async(2, 100)
	p.Line(3).Allocate(scripted.DevicePointer, 1000)
	got := foldResuming(t, p.Events).Processes[0]
	equal(t, "memory", got.Memory.Peak, 1100)
	equal(t, "the pool", [2]uint64{got.Pools[0].InUse.Outstanding, got.Pools[0].InUse.Peak}, [2]uint64{100, 500})
	equal(t, "reserved known", got.Pools[0].ReservedKnown, false)
	equal(t, "at the process's peak", byLine(got, atPeak), map[int]uint64{2: 100, 3: 1000})
	equal(t, "at the pool's peak", byLine(got, atPoolPeak), map[int]uint64{1: 500})
}

func TestAPoolsFailureNamesTheSurvivorsThatPinSegments(t *testing.T) {
	p := scripted.New().Start("frag")
	grower, survivor, weights := p.Line(1), p.Line(2), p.Line(3)
	weights.Block(grower.Segment(100*mib), 0, 90*mib)
	for range 4 {
		segment := grower.Segment(100 * mib)
		survivor.Block(segment, 0, 12*mib)
		p.Release(grower.Block(segment, 12*mib, 88*mib))
	}
	p.Level(138*mib, 500*mib)
	p.PoolRunsOut(200 * mib)
	p.Exit()
	got := foldResuming(t, p.Events).Processes[0]
	failure := got.Failures[0]
	pool := failure.Pools[0]
	equal(t, "counted", partsByLine(got, failure.Parts), map[int]uint64{1: 500 * mib})
	equal(t, "in use and reserved", [2]uint64{pool.InUse, pool.Reserved}, [2]uint64{138 * mib, 500 * mib})
	equal(t, "blocks", partsByLine(got, pool.Parts), map[int]uint64{2: 48 * mib, 3: 90 * mib})
	equal(t, "pins", len(pool.Pins), 1)
	pin := pool.Pins[0]
	equal(t, "the pin", [4]uint64{uint64(lineOf(got, pin.Site)), pin.Bytes, pin.Segments, pin.Pinned},
		[4]uint64{2, 48 * mib, 4, 4 * 88 * mib})
}

func TestAnHourOfStepsTakesFlatMemory(t *testing.T) {
	p := scripted.New().Start("train")
	segment := p.Segment(1 << 30)
	var lines []scripted.Process
	for line := range 50 {
		lines = append(lines, p.Line(line))
	}
	b := foldWithin(t, defaultLimits, p.Events)
	steps := func(count int) {
		for step := range uint64(count) {
			p.Events = p.Events[:0]
			var blocks []scripted.Object
			for i, line := range lines {
				blocks = append(blocks, line.Block(segment, uint64(i)<<20+step%997*512, 512+step%13))
			}
			lines[step%50].Release(blocks...)
			p.Wait(time.Second / 4)
			equal(t, "error", b.Apply(p.Events), nil)
		}
	}
	steps(1200)
	early := heapInUse()
	steps(4 * 3600)
	if late := heapInUse(); late > early+64<<10 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
	equal(t, "blocks", b.Snapshot(everything).Processes[0].Pools[0].InUse.Frees, 50*(1200+4*3600))
}
