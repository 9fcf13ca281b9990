// Package capture is our side of the code in bpf/ that takes stacks: it puts samples
// together from their records, and teaches that code to recognise them.
package capture

import (
	"encoding/binary"
	"errors"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cpython"
)

// As in bpf/stack_state.h and bpf/stacks.h.
const (
	pageBytes  = 4096
	blockBytes = uint64(len(probes.BpfStackBlock{}.Bytes))
	maxBlocks  = 64 * pageBytes / blockBytes
	maxManaged = 1024

	// SampleToken is set in a token that names a Sample. Any other token is a stack's ID.
	SampleToken = 1 << 31
	// Collecting is the ID of a Managed which says that Python's garbage collector is running.
	Collecting = 2
	// LargeAllocation is the size from which stacks are kept when others are dropped. A call
	// that failed counts as the largest.
	LargeAllocation = 1 << 20
)

var (
	// ErrBeyondCopy says that an address is outside of what is ever copied.
	ErrBeyondCopy = errors.New("the stack is deeper than 256 KiB, or goes on elsewhere")
	// ErrNotCopied says that a part of the stack is missing this time.
	ErrNotCopied = errors.New("a part of the stack could not be copied")
)

// Sample is a stack that the probes did not recognise, or not all of it.
type Sample struct {
	probes.BpfStackSample
	Managed []Managed // innermost first

	blocks []*block // from the one that holds Sp
	cost   int
}

// Managed is a Python frame, a Go frame or, with ID 0, the address on the native stack
// of the interpreter loop that ran the frames before it.
type Managed struct {
	ID       uint64 // of Python's code object; in Go, the return address
	Position uint64 // in Python's instructions, or that address
	Code     *cpython.Code
}

type block struct {
	address uint64
	bytes   [blockBytes]byte
}

// Is reports whether the probes looked for a language's frames.
func (s *Sample) Is(language probes.BpfStackLanguage) bool { return s.Language == uint8(language) }

// Word returns an aligned word of the copied stack.
func (s *Sample) Word(address uint64) (uint64, error) {
	index := address/blockBytes - s.Sp/blockBytes
	if address < s.Sp || address >= s.End || address%8 != 0 || index >= uint64(len(s.blocks)) {
		return 0, ErrBeyondCopy
	}
	if s.blocks[index] == nil {
		return 0, ErrNotCopied
	}
	return binary.LittleEndian.Uint64(s.blocks[index].bytes[address%blockBytes:]), nil
}

// thread mirrors what a thread has sent of its stack, for it sends only what changes.
// Blocks are never modified, so samples share them.
type thread struct {
	blocks   [maxBlocks]*block
	token    uint32 // of the sample under way
	managed  []Managed
	newBytes int
	lastSeen uint64
}

func (t *thread) addBlock(record *probes.BpfStackBlock) {
	t.blocks[record.Address/blockBytes%maxBlocks] = &block{record.Address, record.Bytes}
	t.newBytes += int(blockBytes)
}

func (t *thread) finish(record *probes.BpfStackSample) *Sample {
	const sampleBytes, managedBytes = 256, 24
	sample := &Sample{BpfStackSample: *record, Managed: t.managed}
	if first := record.Sp &^ (blockBytes - 1); record.Leaf == 0 && record.End > first {
		sample.blocks = make([]*block, min((record.End-first-1)/blockBytes+1, maxBlocks))
		for i := range sample.blocks {
			address := first + uint64(i)*blockBytes
			unreadable := record.Unreadable>>(address/pageBytes-first/pageBytes)&1 != 0
			if b := t.blocks[address/blockBytes%maxBlocks]; b != nil && b.address == address && !unreadable {
				sample.blocks[i] = b
			}
		}
	}
	sample.cost = sampleBytes + t.newBytes + 8*len(sample.blocks) + managedBytes*cap(t.managed)
	t.managed, t.newBytes = nil, 0
	return sample
}
