package stacks

import (
	"errors"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
	"github.com/gpumemtop/gpumemtop/internal/stacks/unwind"
)

// maxWalk bounds how long slow file systems can hold up the calls behind one stack.
const maxWalk = 10 * time.Second

// nativeStack is what unwinding found.
type nativeStack struct {
	frames []*frame // innermost first
	err    error    // why outer frames are missing
}

var errForgotten = errors.New("the native frames were dropped to make room")

// nativeFrames also returns the leaf by which the probes now recognise them, or 0.
func (r *Resolver) nativeFrames(p *process, sample *capture.Sample) (*nativeStack, uint32) {
	if sample.Leaf != 0 {
		if known := r.forest.Leaf(sample); known != nil {
			return known, sample.Leaf
		}
		return &nativeStack{err: errForgotten}, 0
	}
	if !p.History().Covers(sample.Time) {
		r.lookAgain(p)
	}
	stack, reads := walk(p, sample)
	if errors.Is(stack.err, codemap.ErrNotSeen) && !p.History().LookedSince(sample.Time) && r.lookAgain(p) {
		stack, reads = walk(p, sample)
	}
	if mayImprove(stack.err) || errors.Is(stack.err, codemap.ErrNotSeen) && !p.History().LookedSince(sample.Time) {
		return stack, 0 // the next sample may do better
	}
	return stack, r.forest.Learn(sample, reads, stack)
}

func mayImprove(err error) bool {
	return errors.Is(err, capture.ErrNotCopied) || errors.Is(err, safefile.ErrHung)
}

func (r *Resolver) lookAgain(p *process) bool {
	if p.PID() == 0 {
		return false
	}
	p.Look()
	r.inbox.CatchUp() // for the changes up to that look
	return true
}

// target is a sample and the code of its time.
type target struct {
	*capture.Sample
	history   codemap.History
	frames    []frame
	began     time.Time
	firstLink int // see checkChain
}

func (t *target) locate(address uint64) (frame, error) {
	if t.StartStack != 0 && t.history.StartStack != t.StartStack {
		return frame{}, codemap.ErrNotSeen
	}
	mapping, err := t.history.Find(address, t.Time)
	return frame{mapping: mapping, address: address}, err
}

// Rule is asked for each frame in turn, and so collects those that have a module.
func (t *target) Rule(address uint64) (*unwind.Rule, error) {
	frame, err := t.locate(address)
	if err != nil {
		return nil, err
	}
	t.frames = append(t.frames, frame)
	if time.Since(t.began) > maxWalk {
		return nil, safefile.ErrHung
	}
	if frame.mapping.IsAgent() {
		return unwind.FramePointerRule, nil
	}
	rule, err := (*unwind.Rule)(nil), unwind.ErrNoRule
	if frame.mapping.Module != nil {
		rule, err = frame.mapping.Module.Rule(frame.offset())
	}
	// The stubs that a JIT runtime brings in its own file have no rules either.
	if t.history.JIT == nil || !errors.Is(err, unwind.ErrNoRule) {
		return rule, err
	}
	if t.firstLink < 0 {
		t.firstLink = len(t.frames) - 1
	}
	return unwind.FramePointerRule, nil
}

func walk(p *process, sample *capture.Sample) (*nativeStack, []unwind.Read) {
	t := &target{Sample: sample, history: p.History(), frames: make([]frame, 0, 64), began: time.Now(), firstLink: -1}
	result := unwind.Walk(t, unwind.Registers{IP: sample.Ip, SP: sample.Sp, BP: sample.Bp})
	stack := &nativeStack{make([]*frame, len(t.frames)), result.Err}
	for i, f := range t.frames {
		f.sp = result.Frames[i].SP
		stack.frames[i] = p.frames.share(f)
	}
	if t.firstLink >= 0 {
		stack.checkChain(t.firstLink, sample)
	}
	stack.frames = slices.DeleteFunc(stack.frames, func(f *frame) bool { return f.mapping.IsAgent() })
	return stack, result.Reads
}
