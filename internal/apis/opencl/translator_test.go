package opencl

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func TestImageBytes(t *testing.T) {
	const rgba, rgb, rg, depthStencil, nv12 = 0x10B5, 0x10B4, 0x10B2, 0x10BE, 0x410E
	const unorm8, short565, int101010, half, float = 0x10D2, 0x10D4, 0x10D6, 0x10DD, 0x10DE
	for name, test := range map[string]struct {
		image events.Image
		want  uint64 // 0 for unknown
	}{
		"565 packs its channels": {events.Image{Type: Image1D, ChannelOrder: rgb, ChannelType: short565, Width: 10}, 20},
		"so does 101010":         {events.Image{Type: Image1D, ChannelOrder: rgb, ChannelType: int101010, Width: 10}, 40},
		"two halves": {events.Image{Type: Image1DArray, ChannelOrder: rg, ChannelType: half, Width: 10, ArraySize: 3},
			120},
		"depth and stencil": {events.Image{Type: Image2D, ChannelOrder: depthStencil, ChannelType: float, Width: 2,
			Height: 2}, 32},
		"mip levels in 3D": {events.Image{Type: Image3D, ChannelOrder: rgba, ChannelType: unorm8, Width: 4, Height: 4,
			Depth: 2, MipLevels: 3}, 4 * (32 + 4 + 1)},
		"YUV":          {events.Image{Type: Image2D, ChannelOrder: nv12, ChannelType: unorm8, Width: 2, Height: 2}, 0},
		"no such type": {events.Image{Type: 7, ChannelOrder: rgba, ChannelType: unorm8, Width: 2}, 0},
		"overflow": {events.Image{Type: Image2D, ChannelOrder: rgba, ChannelType: float, Width: 1 << 31,
			Height: 1 << 31}, 0},
	} {
		if size, known := ImageBytes(&test.image); size != test.want || known != (test.want != 0) {
			t.Errorf("%s: got %d, %t; want %d", name, size, known, test.want)
		}
	}
}

func TestSVMBlocksAgreeWithASearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var index svmBlocks
	var blocks []svmBlock
	end := uint64(1)
	for range 300 {
		block := svmBlock{start: end + random.Uint64N(3), size: 1 + random.Uint64N(1<<random.IntN(9))}
		index.add(block)
		blocks, end = append(blocks, block), block.start+block.size
	}
	blocks = slices.DeleteFunc(blocks, func(block svmBlock) bool {
		return random.IntN(3) == 0 && index.remove(block.start) == block
	})
	for address := range end + 10 {
		var want svmBlock
		if i := slices.IndexFunc(blocks, func(b svmBlock) bool { return b.start <= address && address < b.start+b.size }); i >= 0 {
			want = blocks[i]
		}
		if got, _ := index.containing(address); got != want {
			t.Fatalf("at %d: got %v, want %v", address, got, want)
		}
	}
}

func createAndRelease() func() {
	p := &program{translator: API.NewTranslator(&machine{})}
	p.context("libpocl.so.2", 1)
	create := &apis.Call{Hook: hookOf("clCreateBuffer"), Returned: true, Result: 1, Values: []uint64{aContext, 0, aDispatch, 0, 0, 64}}
	release := &apis.Call{Hook: hookOf("clReleaseMemObject"), Values: []uint64{1}}
	return func() {
		p.out.Events = p.out.Events[:0]
		p.translator.Translate(create, &p.out)
		p.translator.Translate(release, &p.out)
	}
}

func TestCreateAndReleaseAllocateNothing(t *testing.T) {
	expect.Equal(t, "allocations", testing.AllocsPerRun(100, createAndRelease()), 0)
}

func BenchmarkCreateAndRelease(b *testing.B) {
	pair := createAndRelease()
	for b.Loop() {
		pair()
	}
}
