package report

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// label names a frame as findings do.
func (f Frame) label() string {
	described := origin.Describe(events.Frame{
		Function: orZero(f.Function), File: orZero(f.File), Line: orZero(f.Line), Module: orZero(f.Module), Offset: orZero(f.Offset), Python: f.Python,
	})
	return clipped(cmp.Or(described, unknown), 160)
}

// caller is the user's own frame, or else the innermost one.
func caller(origin *Frame, stack CallStack) *Frame {
	if origin == nil && len(stack.Stack) > 0 {
		return &stack.Stack[0]
	}
	return origin
}

func from(origin *Frame, stack CallStack) string {
	if frame := caller(origin, stack); frame != nil {
		return " from " + frame.label()
	}
	return ""
}

// indexOf returns -1 for nil, or for a frame of another stack.
func (s CallStack) indexOf(frame *Frame) int {
	return slices.IndexFunc(s.Stack, func(f Frame) bool { return frame != nil && reflect.DeepEqual(f, *frame) })
}

// withoutStartup drops the outer frames that every program or thread begins with.
func withoutStartup(frames []Frame) []Frame {
	if n := len(frames); n > 2 && frames[n-1].Function == nil && frames[n-2].isStartup() {
		frames = frames[:n-1] // the entry of a stripped program
	}
	for len(frames) > 1 && frames[len(frames)-1].isStartup() {
		frames = frames[:len(frames)-1]
	}
	return frames
}

func (f Frame) isStartup() bool {
	switch orZero(f.Function) {
	case "_start", "runtime.main", "runtime.goexit":
		return true
	}
	module := path.Base(orZero(f.Module))
	return strings.HasPrefix(module, "libc.so") || strings.HasPrefix(module, "ld-linux")
}

// ownFrames starts at the user's own frame. In a Python program it leaves out the
// interpreter's native frames.
func (s CallStack) ownFrames(origin *Frame) []Frame {
	frames := withoutStartup(s.Stack[max(0, s.indexOf(origin)):])
	if len(frames) > 0 && frames[0].Python {
		return slices.DeleteFunc(slices.Clone(frames), func(f Frame) bool { return !f.Python })
	}
	return frames
}
