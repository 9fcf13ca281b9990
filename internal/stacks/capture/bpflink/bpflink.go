// Package bpflink links the resolver to the probes, through their maps.
package bpflink

import (
	"fmt"
	"sync"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/source/ring"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// Open takes the probes' maps by name.
func Open(maps map[string]*ebpf.Map) (capture.Link, error) {
	for _, name := range []string{"stack_ring", "stack_codes", "stack_nodes", "stack_ids", "stack_runtimes"} {
		if maps[name] == nil {
			return capture.Link{}, fmt.Errorf("the probes have no map %s", name)
		}
	}
	records, err := ring.Open(maps["stack_ring"], 0)
	if err != nil {
		return capture.Link{}, fmt.Errorf("open the ring of stacks: %w", err)
	}
	codes := maps["stack_codes"]
	return capture.Link{
		Records:  records,
		Nodes:    table[probes.BpfStackNodeKey, probes.BpfStackNode]{maps["stack_nodes"]},
		IDs:      table[probes.BpfStackIdKey, uint32]{maps["stack_ids"]},
		Runtimes: &runtimes{table: maps["stack_runtimes"], users: map[probes.BpfStackImageKey]int{}},
		// An array's one element can always be written.
		ResendCodes: func() { _ = codes.Put(uint32(0), new(probes.BpfStackSentCodes)) },
	}, nil
}

type table[Key, Value any] struct{ hash *ebpf.Map }

func (t table[Key, Value]) Put(key *Key, value *Value) error { return t.hash.Put(key, value) }
func (t table[Key, Value]) Capacity() int                    { return int(t.hash.MaxEntries()) }

// Delete fails only once the map is closed, since only we write these keys.
func (t table[Key, Value]) Delete(keys []Key) { _, _ = t.hash.BatchDelete(keys, nil) }

// runtimes is keyed by image, so that a forked child is served before we have looked at it.
type runtimes struct {
	table *ebpf.Map
	mutex sync.Mutex
	users map[probes.BpfStackImageKey]int
}

func (r *runtimes) Add(_ uint32, image probes.BpfStackImageKey, runtime *probes.BpfStackRuntime) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.users[image] == 0 && r.table.Put(&image, runtime) != nil {
		return false
	}
	r.users[image]++
	return true
}

func (r *runtimes) Remove(_ uint32, image probes.BpfStackImageKey) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.users[image]--; r.users[image] == 0 {
		delete(r.users, image)
		_ = r.table.Delete(&image) // fails only once the map is closed
	}
}
