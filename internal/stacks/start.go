package stacks

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// Start is New, for a caller that does not use TakeNamed.
func Start(link capture.Link, emit func(uint32, *events.Stack)) *Resolver {
	r := New(link)
	r.namer.emit = emit
	return r
}
