package stacks

import (
	"errors"
	"fmt"
	"io"
	"maps"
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

// maxJITRead bounds all reading of one process's names, which hold up everyone else's.
const maxJITRead = 8 * perfmap.MaxBytes

// jitNames is what one process has said of its code.
type jitNames struct {
	frames    map[uint64]events.Frame
	bytesRead uint64
}

// learnJIT looks up those JIT frames of some stacks that are new, and reports whether all are now known.
func (n *names) learnJIT(p *codemap.Process, stacks ...*mergedStack) bool {
	if p.History().JIT == nil {
		return true
	}
	if n.jit[p] == nil {
		n.jit[p] = &jitNames{frames: map[uint64]events.Frame{}}
	}
	known := n.jit[p]
	if len(known.frames) > maxNamedPlaces {
		clear(known.frames)
	}
	missing := map[uint64]bool{}
	for _, stack := range stacks {
		for _, frame := range stack.frames {
			if _, named := known.frames[frame.address]; frame.isJIT() && !named {
				missing[frame.address] = true
			}
		}
	}
	if len(missing) == 0 {
		return true
	}
	found := known.read(p, slices.Sorted(maps.Keys(missing)))
	maps.Copy(known.frames, found)
	return len(found) == len(missing)
}

func (j *jitNames) read(p *codemap.Process, addresses []uint64) map[uint64]events.Frame {
	owner := p.Owner()
	path, lookUp := fmt.Sprintf("/tmp/perf-%d.map", owner.InnerPID), perfmap.Lookup
	if dump := p.History().JITDump(); dump != "" {
		path, lookUp = dump, perfmap.LookupInDump
	}
	file, err := owner.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	// Runtimes leave their maps behind, and anyone can write to /tmp.
	if file.ModTime().Before(owner.Started.Add(-clockSlack)) || file.UID != owner.UID || j.bytesRead > maxJITRead {
		return nil
	}
	j.bytesRead += min(file.Size, perfmap.MaxBytes)
	return lookUp(io.NewSectionReader(file, 0, int64(file.Size)), addresses)
}

func (n *names) describeJIT(p *codemap.Process, address uint64) (frame events.Frame) {
	if known := n.jit[p]; known != nil {
		frame = known.frames[address]
	}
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
