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
	frames []mergedFrame
	err    error // why frames are missing
	note   string
	thread uint32 // that had it first
	// doubtful says that another sample of this stack may give a better result.
	doubtful bool
}

type mergedFrame struct {
	nativeFrame // zero for Python
	code        *cpython.Code
	line        int
}

func merge(p *codemap.Process, sample *capture.Sample, native *nativeStack) *mergedStack {
	stack := &mergedStack{frames: make([]mergedFrame, 0, len(native.frames)+len(sample.Managed)), err: native.err, thread: sample.Header.Thread}
	if sample.Is(probes.BpfStackLanguageSTACK_PYTHON) && len(sample.Managed) > 0 {
		stack.addPython(sample, native, p.Interpreter())
	} else {
		for _, frame := range native.frames {
			stack.frames = append(stack.frames, mergedFrame{nativeFrame: frame})
		}
		if sample.Is(probes.BpfStackLanguageSTACK_GO) && len(sample.Managed) > 0 && errors.Is(native.err, codemap.ErrCgoCall) {
			stack.addGoroutine(sample, p.History())
		}
	}
	if stack.err == nil && sample.ManagedCut != 0 {
		stack.err = errManagedCut
	}
	return stack
}

func (s *mergedStack) addGoroutine(sample *capture.Sample, history codemap.History) {
	code := target{Sample: sample, history: history}
	for _, managed := range sample.Managed {
		var frame nativeFrame
		if frame, s.err = code.locate(managed.ID - 1); s.err != nil {
			s.doubtful = true
			return
		}
		s.frames = append(s.frames, mergedFrame{nativeFrame: frame})
	}
}

// addPython puts each run of Python frames in place of the native frame that ran it. That
// frame is known by a variable of its own on the stack: its name may have been stripped.
// The interpreter's other frames are left out. They change as it specialises the bytecode,
// which would split one line of Python into several sites.
func (s *mergedStack) addPython(sample *capture.Sample, native *nativeStack, interpreter *codemap.Module) {
	minor, rest := int(sample.PythonMinor), sample.Managed
	s.doubtful = interpreter == nil // a forked child that we have yet to look at
	end := slices.IndexFunc(rest, isLoopMark)
	for i, frame := range native.frames {
		inInterpreter, isLoop := interpreter != nil && frame.mapping.Module == interpreter, false
		if inInterpreter && end < 0 && sample.ManagedCut != 0 {
			break // the frames beyond would pass for the callers of the last that we have
		}
		for end >= 0 && i+1 < len(native.frames) && rest[end].Position >= frame.sp && rest[end].Position < native.frames[i+1].sp {
			s.addPythonFrames(rest[:end], minor)
			rest, isLoop = rest[end+1:], true
			end = slices.IndexFunc(rest, isLoopMark)
		}
		if !inInterpreter || !isLoop && !codemap.IsPythonName(frame.mapping.Path) || interpreter.InFunction(cpython.EndFunction, frame.offset()) {
			s.frames = append(s.frames, mergedFrame{nativeFrame: frame})
		}
	}
	s.addPythonFrames(rest, minor)
}

func isLoopMark(m capture.Managed) bool { return m.ID == 0 }

func (s *mergedStack) addPythonFrames(frames []capture.Managed, minor int) {
	for _, frame := range frames {
		switch code := frame.Code; {
		case isLoopMark(frame):
		case code == nil:
			s.frames = append(s.frames, mergedFrame{code: new(cpython.Code)})
		case !code.IsShim():
			s.frames = append(s.frames, mergedFrame{code: code, line: code.Line(minor, int64(frame.Position))})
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
