package opencl

import "math/bits"

// maxSVMBlocks bounds the index where frees are lost. Beyond it, a buffer over a
// new block counts as storage of its own.
const maxSVMBlocks = 1 << 20

type svmBlock struct{ start, size uint64 }

// svmCell is an aligned span of 1<<class bytes. A block is filed under the cell
// of its start, in the largest class that is no larger than itself: so no two
// blocks share a cell, and none reaches more than two cells further.
type svmCell struct {
	class int
	index uint64
}

func (b svmBlock) cell() svmCell {
	class := bits.Len64(b.size) - 1
	return svmCell{class, b.start >> class}
}

// svmBlocks finds the live SVM allocation around an address.
type svmBlocks struct {
	cells   map[svmCell]svmBlock
	classes uint64 // a bit for each class ever used
}

func (s *svmBlocks) add(block svmBlock) {
	if block.size == 0 || len(s.cells) >= maxSVMBlocks {
		return
	}
	if s.cells == nil {
		s.cells = map[svmCell]svmBlock{}
	}
	cell := block.cell()
	s.cells[cell] = block
	s.classes |= 1 << cell.class
}

// remove returns the block at start, whose size is 0 if it was not known.
func (s *svmBlocks) remove(start uint64) svmBlock {
	block, found := s.containing(start)
	if !found || block.start != start {
		return svmBlock{start: start}
	}
	delete(s.cells, block.cell())
	return block
}

func (s *svmBlocks) containing(address uint64) (svmBlock, bool) {
	for classes := s.classes; classes != 0; classes &= classes - 1 {
		class := bits.TrailingZeros64(classes)
		for back := range uint64(3) {
			if block := s.cells[svmCell{class, address>>class - back}]; address-block.start < block.size {
				return block, true
			}
		}
	}
	return svmBlock{}, false
}
