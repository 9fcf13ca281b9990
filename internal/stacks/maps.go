package stacks

import (
	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture/bpflink"
)

// New is Start over the probes' maps.
func New(maps map[string]*ebpf.Map, emit func(*events.Stack)) (*Resolver, error) {
	link, err := bpflink.Open(maps)
	if err != nil {
		return nil, err
	}
	return Start(link, func(_ uint32, stack *events.Stack) { emit(stack) }), nil
}
