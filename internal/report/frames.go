package report

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
)

// Stand-ins for frames that are not known.
const (
	truncatedFrame = "[truncated]"
	noStackFrame   = "[no stack]"
)

// name is the function, or else the place in its module.
func (f Frame) name() string {
	if f.Function != nil {
		return *f.Function
	}
	if f.Module == nil {
		return unknown
	}
	return fmt.Sprintf("%s+%#x", path.Base(*f.Module), orZero(f.Offset))
}

// place is the file and line, or else the module of a named function.
func (f Frame) place() string {
	switch {
	case f.File != nil && f.Line != nil:
		return fmt.Sprintf("%s:%d", path.Base(*f.File), *f.Line)
	case f.File != nil:
		return path.Base(*f.File)
	case f.Function != nil && f.Module != nil:
		return path.Base(*f.Module)
	}
	return ""
}

func (f Frame) label() string {
	if place := f.place(); place != "" {
		return clipped(f.name(), 80) + " (" + clipped(place, 60) + ")"
	}
	return clipped(f.name(), 80)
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

func (s CallStack) missingFrames() string {
	switch {
	case len(s.Stack) == 0:
		return noStackFrame
	case s.Truncated:
		return truncatedFrame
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
