package capture

import "github.com/gpumemtop/gpumemtop/internal/source/probes"

// Link is all that passes between the resolver and the code that takes stacks, which runs
// in the probes or in the agent. Packages bpflink and shared each make one.
type Link struct {
	Records  Records
	Nodes    Table[probes.BpfStackNodeKey, probes.BpfStackNode]
	IDs      Table[probes.BpfStackIdKey, uint32]
	Runtimes Runtimes
	// ResendCodes makes the source forget which Python code objects it has sent.
	ResendCodes func()
}

// Records is a queue of the records of bpf/stack_state.h, for one reader.
type Records interface {
	// Drain returns false if it stopped at a record that is still being written.
	Drain(visit func(record []byte)) (complete bool)
	// Written and Consumed are the positions of the queue's two ends.
	Written() uint64
	Consumed() uint64
	Close() error
}

// Table is a hash table that the source reads and only we write.
type Table[Key, Value any] interface {
	Put(key *Key, value *Value) error
	Delete(keys []Key)
	Capacity() int
}

// Runtimes tells the source whose Python or Go frames to read, and how. It is safe for
// concurrent use.
type Runtimes interface {
	Add(process uint32, image probes.BpfStackImageKey, runtime *probes.BpfStackRuntime) bool
	Remove(process uint32, image probes.BpfStackImageKey)
}
