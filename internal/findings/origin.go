package findings

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// Origin is origin.Frame.
func Origin(stack events.Stack) events.Frame { return origin.Frame(stack) }

// Describe is origin.Describe.
func Describe(f events.Frame) string { return origin.Describe(f) }
