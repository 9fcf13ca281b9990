package stacks

import (
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cpython"
)

// maxSharedFrames is how many distinct frames of one process are kept ready for its next stacks.
const maxSharedFrames = 1 << 14

// frame is a native or a Python frame that has no name yet. Stacks share them, so none is changed.
type frame struct {
	mapping     *codemap.Mapping // nil for Python
	address, sp uint64
	code        *cpython.Code
	line        int
}

// offset is in the module or, for JIT code, in the process.
func (f *frame) offset() uint64 {
	if f.mapping.Module == nil {
		return f.address
	}
	return f.address - f.mapping.Start + f.mapping.Offset
}

func (f *frame) isJIT() bool { return f.code == nil && f.mapping.Module == nil }

// frameSet holds each frame once.
type frameSet map[frame]*frame

func (s frameSet) share(f frame) *frame {
	shared := s[f]
	if shared == nil {
		if len(s) >= maxSharedFrames {
			clear(s)
		}
		shared = new(f)
		s[f] = shared
	}
	return shared
}
