// Package stacks turns what the probes capture of a thread's stack into named frames.
//
// A new stack is unwound and given its ID on the event goroutine, and the probes are
// taught to recognise it. Its names are looked up later, on a goroutine of their own.
package stacks

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/image"
	"github.com/gpumemtop/gpumemtop/internal/stacks/kernel"
)

const (
	// maxStacks is how many distinct stacks a process may have; large allocations may
	// double it. Calls beyond that have none.
	maxStacks = 1 << 16
	// maxGone is how many exited processes are remembered, against a late Prepare.
	maxGone = 4096
)

// Resolver gives each distinct stack of a process an ID, and later its names.
type Resolver struct {
	inbox    *kernel.Inbox
	modules  *image.Modules
	runtimes *image.Runtimes
	namer    *namer
	hurry    atomic.Bool

	mutex     sync.Mutex
	processes map[uint32]*process
	changed   map[*process]bool // have mapped code since we last looked
	gone      [maxGone]uint32
	closed    bool

	// For the event goroutine.
	forest *kernel.Forest[nativeStack]
	lastID events.StackID
	pace   pace
}

type process struct {
	*image.Process
	ids map[fingerprint]events.StackID // for the event goroutine
}

// New returns a Resolver over the probes' maps, by name. emit is called from another
// goroutine, once for each ID.
func New(maps map[string]*ebpf.Map, emit func(*events.Stack)) (*Resolver, error) {
	for _, name := range []string{"stack_ring", "stack_codes", "stack_nodes", "stack_ids", "stack_runtimes"} {
		if maps[name] == nil {
			return nil, fmt.Errorf("the probes have no map %s", name)
		}
	}
	r := &Resolver{
		modules: image.NewModules(), runtimes: image.NewRuntimes(maps["stack_runtimes"]),
		processes: map[uint32]*process{}, changed: map[*process]bool{},
		forest: kernel.NewForest[nativeStack](maps["stack_nodes"], maps["stack_ids"]),
	}
	var err error
	if r.inbox, err = kernel.OpenInbox(maps["stack_ring"], maps["stack_codes"], r.noteChange); err != nil {
		return nil, fmt.Errorf("open the ring of stacks: %w", err)
	}
	r.namer = startNamer(emit)
	return r, nil
}

// Prepare reads a process's mappings, opens its files and looks for Python, while it is
// still there. It may be called again, from any goroutine.
func (r *Resolver) Prepare(serial uint32, pid int) {
	if p := r.process(serial, pid); p != nil {
		p.Look()
	}
}

// PrepareSoon is Prepare, but returns at once. Resolve waits for it if it has to.
func (r *Resolver) PrepareSoon(serial uint32, pid int) {
	if p := r.process(serial, pid); p != nil {
		p.StartLook()
	}
}

// process returns nil for one that was forgotten.
func (r *Resolver) process(serial uint32, pid int) *process {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	p := r.processes[serial]
	if p == nil && !r.closed && r.gone[serial%maxGone] != serial {
		p = &process{image.NewProcess(r.modules, r.runtimes, r.namer.later), map[fingerprint]events.StackID{}}
		r.processes[serial] = p
	}
	if p != nil && pid != 0 {
		p.SetPID(pid)
	}
	return p
}

func (r *Resolver) noteChange(change kernel.CodeChange) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if p := r.processes[change.Process]; p != nil {
		p.NoteChange(change)
		r.changed[p] = true
	}
}

// Poll moves records out of the kernel's ring. It never blocks, and may run beside Resolve.
// It reports whether any have come since the last time.
func (r *Resolver) Poll() (busy bool) {
	busy = r.inbox.Poll()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for p := range r.changed {
		if p.StartLookIfRested() {
			delete(r.changed, p)
		}
	}
	return busy
}

// SetHurry says whether calls are piling up. While they are, most new stacks of small
// allocations are dropped.
func (r *Resolver) SetHurry(hurry bool) { r.hurry.Store(hurry) }

// Resolve returns the stack that a call's token stands for, or 0. It is for one goroutine.
func (r *Resolver) Resolve(serial, token uint32) events.StackID {
	if token&kernel.SampleToken == 0 {
		return events.StackID(token)
	}
	sample := r.inbox.Take(token)
	if sample == nil || sample.Header.Process != serial {
		return 0
	}
	if r.hurry.Load() {
		if !r.pace.admits(time.Now(), sample.Size) {
			return 0
		}
		defer func(began time.Time) { r.pace.spent(began, time.Now()) }(time.Now())
	}
	if p := r.process(serial, 0); p != nil {
		return r.identify(p, sample)
	}
	return 0
}

func (r *Resolver) identify(p *process, sample *kernel.Sample) events.StackID {
	native, leaf := r.nativeFrames(p, sample)
	stack := merge(p.Process, sample, native)
	key := stack.fingerprint()
	id := p.ids[key]
	if id == 0 {
		limit := maxStacks
		if sample.Size >= kernel.LargeAllocation {
			limit *= 2
		}
		if len(p.ids) >= limit || r.lastID+1 == kernel.SampleToken || !r.namer.name(r.lastID+1, p.Process, stack) {
			return 0
		}
		r.lastID++
		id, p.ids[key] = r.lastID, r.lastID
	}
	if leaf != 0 && !stack.doubtful {
		r.forest.Name(sample, leaf, uint32(id))
	}
	return id
}

// Forget drops a process that has exited, and closes its files once its stacks have
// their names. It is for Resolve's goroutine.
func (r *Resolver) Forget(serial uint32) {
	r.inbox.Forget(serial)
	r.forest.Forget(serial)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.gone[serial%maxGone] = serial
	if p := r.processes[serial]; p != nil {
		delete(r.processes, serial)
		delete(r.changed, p)
		r.namer.release(p.Process)
	}
}

// Flush returns once every ID so far was emitted, or after a deadline.
func (r *Resolver) Flush() { r.namer.flush() }

// Close drops the names that were not emitted yet, and releases all files.
func (r *Resolver) Close() error {
	r.namer.stop()
	r.mutex.Lock()
	for _, p := range r.processes {
		p.Close()
	}
	clear(r.processes)
	clear(r.changed)
	r.closed = true
	r.mutex.Unlock()
	return r.inbox.Close()
}
