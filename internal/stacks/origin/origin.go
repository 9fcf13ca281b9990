// Package origin reads a named stack: which frames are the user's own, which line is
// responsible, which pool it passes through and what the memory is for.
package origin

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// Blame is who a stack holds responsible.
type Blame struct {
	Frame   events.Frame // zero if all is plumbing
	Library string       // the innermost that is not plumbing
	Entry   string       // the function of Library, or of HIP or CUDA, that was called
	// Pool names the pool allocator that the stack passes through, such as "pytorch" or "vma".
	// What a driver gives to such a stack is the pool's storage, and Frame only made the pool grow.
	Pool string
	// Advice says how to get a line, where Frame has none.
	Advice string
}

// Of looks outwards for the user's own code. A program that is installed like a library
// has none, and then the nearest thing to it will do.
func Of(stack events.Stack) Blame {
	var result Blame
	frames, best := newSorter(stack.Frames), plumbing
	for i := range stack.Frames {
		f := &stack.Frames[i]
		layer, library := frames.layer(i)
		if result.Library == "" {
			result.Library = library
		}
		if layer == own {
			best, result.Frame = own, stack.Frames[frames.nearestNamed(i)]
			break
		}
		if result.Pool == "" {
			result.Pool = poolOf(stack.Frames, i)
		}
		if layer > best || layer == best && layer != plumbing && isScript(f) && !isScript(&result.Frame) ||
			best == framework && !result.Frame.Python && taskOf(f) != "" && taskOf(&result.Frame) == "" {
			best, result.Frame = layer, *f
		}
		isEntry := result.Library == "" && isRuntimeEntry(f) || library != "" && library == result.Library
		if isEntry && f.Function != "" && !f.Python {
			result.Entry = BareName(f.Function)
		}
	}
	result.Advice = advice(&result.Frame, best, stack.Note)
	return result
}

func (s *sorter) nextOwn(from int) int {
	for i := from; i < len(s.frames); i++ {
		if s.marked && !s.frames[i].User {
			continue
		}
		if layer, _ := s.layer(i); layer == own {
			return i
		}
	}
	return -1
}

// nearestNamed passes over the frames of a stripped program, if one of their callers has a name.
func (s *sorter) nearestNamed(first int) int {
	for i := first; i >= 0; i = s.nextOwn(i + 1) {
		if s.frames[i].Function != "" {
			return i
		}
	}
	return first
}

// JITAdvice starts the part of a stack's note that says how to get names for JIT code.
const JITAdvice = "to name its own functions, "

func advice(f *events.Frame, at layer, note string) string {
	if _, how, found := strings.Cut(note, JITAdvice); found && f.Module != JITModule {
		how, _, _ = strings.Cut(how, "; ")
		return "To name the program's own functions, " + how + "."
	}
	// Nobody rebuilds a framework or a wheel, and a line in there would be none to change.
	if f.File != "" || f.Module == "" || isScript(f) || at == framework || installedPackage(f.Module) != "" {
		return ""
	}
	return fmt.Sprintf("To get lines, build %s with -g, or set DEBUGINFOD_URLS to a server that has its symbols.",
		path.Base(f.Module))
}

// Frame returns the responsible frame, or the zero Frame.
func Frame(stack events.Stack) events.Frame { return Of(stack).Frame }

// UserFrames returns the indexes of the user's own frames, innermost first.
func UserFrames(stack events.Stack) (indexes []int) {
	frames := newSorter(stack.Frames)
	for i := frames.nextOwn(0); i >= 0; i = frames.nextOwn(i + 1) {
		indexes = append(indexes, i)
	}
	return indexes
}

// CallerOf returns the next of the user's own frames outwards from one, in another function. It is zero if there is none.
func CallerOf(stack events.Stack, frame events.Frame) events.Frame {
	inner := slices.Index(stack.Frames, frame)
	for _, i := range UserFrames(stack) {
		if f := stack.Frames[i]; inner >= 0 && i > inner && ShortName(f) != ShortName(frame) {
			return f
		}
	}
	return events.Frame{}
}

// MayBeUsers reports whether a native frame, taken alone, could be the user's own.
func MayBeUsers(f events.Frame) bool {
	layer, _ := ofNative(&f)
	return layer == own
}

// Mark sets a new stack's Purpose, and User on its frames, while it still has whole paths.
// It returns the indexes of the user's frames.
func Mark(stack *events.Stack) []int {
	indexes := UserFrames(*stack)
	for _, i := range indexes {
		stack.Frames[i].User = true
	}
	stack.Purpose = purposeOf(stack.Frames)
	return indexes
}
