package report

import (
	"cmp"
	"fmt"
	"path"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// Stand-ins for frames that are not known.
const (
	truncatedFrame = "[truncated]"
	noStackFrame   = "[no stack]"
)

// functionName is the function, or else the place in its module.
func functionName(f events.Frame) string {
	switch {
	case f.Function != "":
		return f.Function
	case f.Module == "":
		return words.Unknown
	}
	return fmt.Sprintf("%s+%#x", path.Base(f.Module), f.Offset)
}

// frameLabel names a frame as findings do.
func frameLabel(f events.Frame) string {
	return words.Clip(cmp.Or(origin.Describe(f), words.Unknown), 160)
}

// callerOf gives the user's own frame, or else the innermost one.
func callerOf(own events.Frame, stack events.Stack) (frame events.Frame, found bool) {
	if own == (events.Frame{}) && len(stack.Frames) > 0 {
		return stack.Frames[0], true
	}
	return own, own != events.Frame{}
}

// standIn names the frames that a stack lacks, if it lacks any.
func standIn(s events.Stack) string {
	switch {
	case len(s.Frames) == 0:
		return noStackFrame
	case s.Truncated:
		return truncatedFrame
	}
	return ""
}
