package stacks

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
	"github.com/gpumemtop/gpumemtop/internal/stacks/cpython"
)

var errManagedCut = errors.New("the stack has too many Python or Go frames, or one could not be read")

// mergedStack has all its frames, but not yet the names of the native ones.
type mergedStack struct {
	frames []*frame
	err    error // why frames are missing
	note   string
	thread uint32 // that had it first
	user   uint32 // whose room it takes while it waits for its names
	small  bool   // of an allocation below capture.LargeAllocation
	// doubtful says that another sample of this stack may give a better result.
	doubtful bool
}

// collector stands for Python's garbage collector, which has no name in a stripped interpreter.
var collector = &cpython.Code{Name: cpython.CollectFunction}

func merge(p *process, sample *capture.Sample, native *nativeStack) *mergedStack {
	stack := &mergedStack{frames: make([]*frame, 0, len(native.frames)+len(sample.Managed)), err: native.err,
		thread: sample.Header.Thread, small: sample.Size < capture.LargeAllocation}
	if sample.Is(probes.BpfStackLanguageSTACK_PYTHON) && len(sample.Managed) > 0 {
		stack.addPython(p, sample, native)
	} else {
		stack.frames = append(stack.frames, native.frames...)
		if sample.Is(probes.BpfStackLanguageSTACK_GO) && len(sample.Managed) > 0 && errors.Is(native.err, codemap.ErrCgoCall) {
			stack.addGoroutine(p, sample)
		}
	}
	if stack.err == nil && sample.ManagedCut != 0 {
		stack.err = errManagedCut
	}
	return stack
}

func (s *mergedStack) addGoroutine(p *process, sample *capture.Sample) {
	code := target{Sample: sample, history: p.History()}
	for _, managed := range sample.Managed {
		var found frame
		if found, s.err = code.locate(managed.ID - 1); s.err != nil {
			s.doubtful = true
			return
		}
		s.frames = append(s.frames, p.frames.share(found))
	}
}

// addPython puts each run of Python frames in place of the native frame that ran it. That
// frame is known by a variable of its own on the stack: its name may have been stripped.
// The interpreter's other frames are left out. They change as it specialises the bytecode,
// which would split one line of Python into several sites.
func (s *mergedStack) addPython(p *process, sample *capture.Sample, native *nativeStack) {
	minor, rest, interpreter := int(sample.PythonMinor), sample.Managed, p.Interpreter()
	s.doubtful = interpreter == nil // a forked child that we have yet to look at
	end := slices.IndexFunc(rest, isLoopMark)
	for i, frame := range native.frames {
		inInterpreter, isLoop := interpreter != nil && frame.mapping.Module == interpreter, false
		if inInterpreter && end < 0 && sample.ManagedCut != 0 {
			break // the frames beyond would pass for the callers of the last that we have
		}
		for end >= 0 && i+1 < len(native.frames) && rest[end].Position >= frame.sp && rest[end].Position < native.frames[i+1].sp {
			s.addPythonFrames(p.frames, rest[:end], minor)
			rest, isLoop = rest[end+1:], true
			end = slices.IndexFunc(rest, isLoopMark)
		}
		isHosts := !isLoop && !codemap.IsPythonName(frame.mapping.Path) // a program that has the interpreter built in
		if !inInterpreter || isHosts || interpreter.InFunction(cpython.EndFunction, frame.offset()) {
			s.frames = append(s.frames, frame)
		}
	}
	s.addPythonFrames(p.frames, rest, minor)
}

func isLoopMark(m capture.Managed) bool { return m.ID == 0 }

func (s *mergedStack) addPythonFrames(shared frameSet, frames []capture.Managed, minor int) {
	for _, managed := range frames {
		switch code := managed.Code; {
		case isLoopMark(managed):
		case managed.ID == capture.Collecting:
			s.frames = append(s.frames, shared.share(frame{code: collector}))
		case code == nil:
			s.frames = append(s.frames, &frame{code: new(cpython.Code)})
		case !code.IsShim():
			s.frames = append(s.frames, shared.share(frame{code: code, line: code.Line(minor, int64(managed.Position))}))
		}
	}
}

// fingerprint stands for a stack's frames, wherever their code was loaded.
type fingerprint [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func (s *mergedStack) fingerprint() fingerprint {
	data := make([]byte, 0, 2048)
	for _, frame := range s.frames {
		if frame.code != nil {
			data = append(append(append(append(data, frame.code.Name...), 0), frame.code.File...), 0)
			data = binary.AppendUvarint(data, uint64(frame.line))
		} else {
			data = binary.LittleEndian.AppendUint64(data, maphash.Comparable(seeds[0], frame.mapping.Module))
			data = binary.AppendUvarint(data, frame.offset())
		}
	}
	if s.err != nil {
		data = append(data, s.err.Error()...)
	}
	return fingerprint{maphash.Bytes(seeds[0], data), maphash.Bytes(seeds[1], data)}
}
