// Package tracer turns what a source of calls, /proc and the drivers see into one stream
// of events.
package tracer

import "github.com/gpumemtop/gpumemtop/internal/source"

// Options say what to trace.
type Options struct {
	// PIDs limits tracing to these processes and their descendants. With
	// none, the whole machine is traced.
	PIDs []int
	// Launched says that the one process in PIDs is ours and waits to start its
	// command.
	Launched bool
	Exclude  source.Exclusions

	Stacks bool
	Deep   bool
	// Heap also traces malloc and its kin, in the launched process only.
	Heap bool
	// BufferBytes is the size of the source's ring of calls; 0 picks one.
	BufferBytes uint64
	// BacklogBytes lowers the bound on calls that have left that ring and wait for the sink; 0 leaves it.
	BacklogBytes uint64
}
