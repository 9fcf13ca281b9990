package findings

import (
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

var bareName, libraryName = origin.BareName, origin.LibraryName

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

type blame struct {
	origin, caller events.Frame
	library, entry string
}

func blameOf(stack events.Stack) blame {
	b := origin.Of(stack)
	return blame{b.Frame, b.Caller, b.Library, b.Entry}
}

// Origin is origin.Frame.
func Origin(stack events.Stack) events.Frame { return origin.Frame(stack) }

// Describe is origin.Describe.
func Describe(f events.Frame) string { return origin.Describe(f) }
