package words

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// Run is frames that follow each other in a stack, innermost first.
type Run struct {
	Frames []events.Frame
	// Folded says that they are libraries' frames, which stand as one until someone asks for them.
	Folded bool
}

// Fold cuts a stack into runs: each frame of the user's own, and the libraries' frames
// between them. The responsible frame counts as the user's. A stack that has none stays whole.
func Fold(stack events.Stack, responsible events.Frame) (runs []Run) {
	const shortestFold = 2
	shown := make([]bool, len(stack.Frames))
	for _, i := range append(origin.UserFrames(stack), slices.Index(stack.Frames, responsible)) {
		if i >= 0 {
			shown[i] = true
		}
	}
	foldable := slices.Contains(shown, true)
	for start := 0; start < len(shown); {
		end := start + 1
		for foldable && !shown[start] && end < len(shown) && !shown[end] {
			end++
		}
		runs, start = append(runs, Run{stack.Frames[start:end], end-start >= shortestFold}), end
	}
	return runs
}

// Libraries names the first few that a run's frames lie in, from the outermost.
func (r Run) Libraries() string {
	const most = 3
	var names []string
	for _, frame := range slices.Backward(r.Frames) {
		name := cmp.Or(origin.LibraryName(cmp.Or(frame.Module, frame.File)), path.Base(frame.Module))
		if frame.Python && name == "." {
			name = "Python"
		}
		if name == "." || slices.Contains(names, name) {
			continue
		}
		if names = append(names, name); len(names) > most {
			names[most] = "…"
			break
		}
	}
	return cmp.Or(strings.Join(names, ", "), "unknown code")
}
