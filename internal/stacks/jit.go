package stacks

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/stacks/perfmap"
)

var errLostChain = errors.New("the frame pointers of JIT code lead nowhere")

// checkChain keeps what frame pointers gave only if the walk then reached the thread's start, or
// the end of the copy. firstLink is the index of the first frame that was left by its frame pointer.
func (s *nativeStack) checkChain(firstLink int, sample *capture.Sample) {
	const nearEnd = 32 << 10
	lastSP := s.frames[len(s.frames)-1].sp
	tooDeep := errors.Is(s.err, capture.ErrBeyondCopy) && sample.End-lastSP < nearEnd && sample.End-sample.Sp > 4*nearEnd
	if s.err == nil || tooDeep {
		return
	}
	if s.frames = s.frames[:firstLink+1]; !mayImprove(s.err) && !errors.Is(s.err, codemap.ErrNotSeen) {
		s.err = errLostChain
	}
}

// jitPlace is an address in one process.
type jitPlace struct {
	process *codemap.Process
	address uint64
}

// learnJIT reads a process's perf map for those frames of some stacks that have no name yet.
func (n *names) learnJIT(p *codemap.Process, stacks ...*mergedStack) {
	if len(n.jit) > maxNamedPlaces {
		clear(n.jit)
	}
	var addresses []uint64
	for _, stack := range stacks {
		for _, frame := range stack.frames {
			if _, known := n.jit[jitPlace{p, frame.address}]; frame.isJIT() && !known {
				addresses = append(addresses, frame.address)
			}
		}
	}
	if len(addresses) == 0 {
		return
	}
	owner := p.Owner()
	file, err := owner.Open(fmt.Sprintf("/tmp/perf-%d.map", owner.InnerPID))
	if err != nil {
		return
	}
	defer file.Close()
	// Runtimes leave their maps behind, and anyone can write to /tmp.
	if file.ModTime().Before(owner.Started.Add(-clockSlack)) || file.UID != owner.UID {
		return
	}
	slices.Sort(addresses)
	for address, frame := range perfmap.Lookup(io.NewSectionReader(file, 0, int64(file.Size)), slices.Compact(addresses)) {
		n.jit[jitPlace{p, address}] = frame
	}
}

func (n *names) describeJIT(p *codemap.Process, address uint64) events.Frame {
	frame := n.jit[jitPlace{p, address}]
	frame.Module = origin.JITModule
	return frame
}

// jitNote says how to get the names or frames that a stack in a JIT runtime lacks, or is empty.
func jitNote(jit *codemap.JIT, frames []events.Frame) string {
	inJIT := func(f events.Frame) bool { return f.Module == origin.JITModule }
	named := func(f events.Frame) bool { return inJIT(f) && f.User }
	inRuntime := func(f events.Frame) bool { return inJIT(f) || origin.IsJITStub(f) }
	switch {
	case jit == nil || !slices.ContainsFunc(frames, inRuntime):
	case jit.SkipsFrames:
		return "callers may be missing; " + origin.JITAdvice + jit.Advice
	case !slices.ContainsFunc(frames, named):
		return origin.JITAdvice + jit.Advice
	}
	return ""
}
