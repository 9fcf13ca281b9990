// Package stacks turns what the probes capture of a thread's stack into named frames.
package stacks

import (
	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
)

// Resolver gives each distinct stack an ID, and later its names.
type Resolver struct{}

// New returns a Resolver over the probes' maps.
func New(maps map[string]*ebpf.Map, emit func(*events.Stack)) (*Resolver, error) {
	return &Resolver{}, nil
}

// Prepare reads a process's mappings and opens its files.
func (r *Resolver) Prepare(process uint32, pid int) {}

// Resolve returns the stack that a call's token stands for, or 0.
func (r *Resolver) Resolve(process, token uint32) events.StackID { return 0 }

// SetHurry says whether calls are piling up behind Resolve.
func (r *Resolver) SetHurry(hurry bool) {}

// Poll empties the kernel's ring.
func (r *Resolver) Poll() {}

// Forget drops what is known of a process that has exited.
func (r *Resolver) Forget(process uint32) {}

// Flush returns once every ID so far was emitted.
func (r *Resolver) Flush() {}

// Close releases all files.
func (r *Resolver) Close() error { return nil }
