package findings

import (
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

// hipEntry returns the frame of the function through which a stack entered HIP.
func hipEntry(stack events.Stack) *events.Frame {
	for i := range slices.Backward(stack.Frames) {
		if f := &stack.Frames[i]; strings.HasPrefix(f.Function, "hip") && strings.HasPrefix(path.Base(f.Module), "libamdhip64") {
			return new(*f)
		}
	}
	return nil
}

// markStartUp finds what HIP takes for itself when the program's first call is an
// allocation. A stripped library gives no name to go by, but that call allocates
// from two places: first where it starts the runtime, then where it does its job.
func (s *subject) markStartUp() {
	var first, job *site
	for _, at := range s.sites {
		if at.hipEntry != nil && (first == nil || at.ID < first.ID) {
			first = at
		}
	}
	var starting []*site
	for _, at := range s.sites {
		switch {
		case at.hipEntry == nil || at.hipEntry.Function != first.hipEntry.Function:
		case at.hipEntry.Offset == first.hipEntry.Offset:
			starting = append(starting, at)
		case job == nil || at.ID < job.ID:
			job = at
		}
	}
	for _, at := range starting {
		at.StartUp = job != nil && at.Trend.Last.At <= job.Trend.Steps[0].At
	}
}
