// Package shared links the resolver to the agent, through memory that they share. It needs
// no privilege. bpf/stack_agent.c is the other side.
package shared

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

const (
	maxNodes    = 32768
	maxIDs      = 65536
	maxRuntimes = 4096
	// maxQueued bounds the records that wait for the resolver.
	maxQueued = 16 << 20
)

// layout is struct stack_area. The programs can write all of it, so we never read it.
type layout struct {
	codes        probes.BpfStackSentCodes
	nodes        [maxNodes]entry[probes.BpfStackNodeKey, probes.BpfStackNode]
	ids          [maxIDs]entry[probes.BpfStackIdKey, uint32]
	runtimes     [maxRuntimes]entry[uint64, probes.BpfStackRuntime]
	nodeHeads    [maxNodes]atomic.Uint32
	idHeads      [maxIDs]atomic.Uint32
	runtimeHeads [maxRuntimes]atomic.Uint32
	_            probes.BpfStackShared
}

// Bytes is the size of an Area's memory. Only the pages in use are ever touched.
const Bytes = int(unsafe.Sizeof(layout{}))

// Area serves all the processes of one job.
type Area struct {
	memory *layout
	queue  queue
}

// New takes Bytes of zeroed memory, aligned to 8, which must stay mapped until the resolver is closed.
func New(memory []byte) *Area { return &Area{memory: (*layout)(unsafe.Pointer(&memory[:Bytes][0]))} }

// Add copies a record that an agent has emitted. It may be called from any goroutine.
func (a *Area) Add(record []byte) { a.queue.add(record) }

// Link is for one resolver.
func (a *Area) Link() capture.Link {
	m, q := a.memory, &a.queue
	return capture.Link{
		Records: q, Nodes: newTable(q, m.nodeHeads[:], m.nodes[:]), IDs: newTable(q, m.idHeads[:], m.ids[:]),
		Runtimes:    runtimes{newTable(q, m.runtimeHeads[:], m.runtimes[:])},
		ResendCodes: func() { clear(m.codes.Marks[:]) },
	}
}

// runtimes is keyed by process, since each waits for our look.
type runtimes struct {
	table *table[uint64, probes.BpfStackRuntime]
}

func (r runtimes) Add(process uint32, _ probes.BpfStackImageKey, runtime *probes.BpfStackRuntime) bool {
	key := uint64(process)
	return r.table.Put(&key, runtime) == nil
}

func (r runtimes) Remove(process uint32, _ probes.BpfStackImageKey) {
	r.table.Delete([]uint64{uint64(process)})
}

type queue struct {
	// mutex also guards the tables, which a late look must not write once the memory is gone.
	mutex             sync.Mutex
	closed            bool
	records           [][]byte
	written, consumed atomic.Uint64
}

func (q *queue) add(record []byte) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.written.Load()-q.consumed.Load() < maxQueued && len(record) > 0 {
		q.records = append(q.records, append([]byte(nil), record...))
		q.written.Add(uint64(len(record)))
	}
}

func (q *queue) Drain(visit func([]byte)) bool {
	q.mutex.Lock()
	records, end := q.records, q.written.Load()
	q.records = nil
	q.mutex.Unlock()
	for _, record := range records {
		visit(record)
	}
	q.consumed.Store(end)
	return true
}

func (q *queue) Written() uint64  { return q.written.Load() }
func (q *queue) Consumed() uint64 { return q.consumed.Load() }

func (q *queue) Close() error {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.closed = true
	return nil
}
