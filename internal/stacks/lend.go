package stacks

import (
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// PyTorch runs the backward pass on threads of its own, which have nothing of the user's on
// their stacks. They borrow the stack of the thread that called backward() and waits for them.
const (
	workerLibrary  = "libtorch"
	workerFunction = "_ZN5torch8autograd6Engine11thread_init*"
	noteRivals     = "several threads call backward(), so the outer frames may be another's"
)

// loans is what one process has lent and borrowed. Neither half is named until they are joined.
type loans struct {
	lenders, borrowers map[events.StackID]*mergedStack
	joined             map[[2]events.StackID]events.StackID
	current            events.StackID // the latest lender
}

func newLoans() loans {
	return loans{
		lenders: map[events.StackID]*mergedStack{}, borrowers: map[events.StackID]*mergedStack{},
		joined: map[[2]events.StackID]events.StackID{},
	}
}

// Lend makes a call's stack the outer part of those of the process's worker threads, until
// the next Lend. It is for Resolve's goroutine.
func (r *Resolver) Lend(serial, token uint32) {
	p, id := r.identifyToken(serial, token, true)
	if p == nil || p.borrowers[id] != nil { // a pass within a pass has the outer one's caller
		return
	}
	if last, next := p.lenders[p.current], p.lenders[id]; last != nil && next != nil && last.thread != next.thread {
		last.note, next.note = noteRivals, noteRivals
	}
	p.current = id
}

// workerFrame returns the index of the frame that starts a worker thread, or -1.
func (s *mergedStack) workerFrame() int {
	return slices.IndexFunc(s.frames, func(f *frame) bool {
		return f.code == nil && !f.isJIT() && strings.Contains(f.mapping.Path, workerLibrary) &&
			f.mapping.Module.InFunction(workerFunction, f.offset())
	})
}

// join returns the ID of a worker's stack under the current lender, or 0.
func (r *Resolver) join(p *process, borrower events.StackID) events.StackID {
	key := [2]events.StackID{borrower, p.current}
	id := p.joined[key]
	if id != 0 || len(p.joined) >= maxStacks {
		return id
	}
	stack := p.borrowers[borrower]
	if lender := p.lenders[p.current]; lender != nil {
		stack = &mergedStack{frames: slices.Concat(stack.frames[:stack.workerFrame()], lender.frames), err: lender.err,
			note: lender.note}
	}
	if id = r.nextID(); id == 0 || !r.namer.name(id, p.Process, stack) {
		return 0
	}
	p.joined[key] = id
	return id
}
