// Package stacks turns what a source captures of a thread's stack into named frames.
//
// A new stack is unwound and given its ID on the event goroutine, and the probes are
// taught to recognise it. Its names are looked up later, on a goroutine of their own.
package stacks

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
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
	inbox    *capture.Inbox
	modules  *codemap.Modules
	runtimes capture.Runtimes
	namer    *namer
	hurry    atomic.Bool

	mutex     sync.Mutex
	processes map[uint32]*process
	changed   map[*process]bool // have mapped code since we last looked
	gone      [maxGone]uint32
	closed    bool

	// For the event goroutine.
	forest *capture.Forest[nativeStack]
	recent *process
	lastID events.StackID
	pace   pace
}

type process struct {
	*codemap.Process
	ids    map[fingerprint]events.StackID // for the event goroutine
	frames frameSet
	loans
}

// Named is a stack that has got its names.
type Named struct {
	Serial uint32 // of the one process that uses it, which may have exited
	Stack  *events.Stack
}

// New returns a Resolver for the stacks of one source.
func New(link capture.Link) *Resolver {
	r := &Resolver{
		modules: codemap.NewModules(), runtimes: link.Runtimes, namer: startNamer(),
		processes: map[uint32]*process{}, changed: map[*process]bool{}, forest: capture.NewForest[nativeStack](link),
	}
	r.inbox = capture.NewInbox(link, r.noteChange)
	return r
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
		p = &process{codemap.NewProcess(serial, r.modules, r.runtimes, r.namer.later), map[fingerprint]events.StackID{},
			frameSet{}, newLoans()}
		r.processes[serial] = p
	}
	if p != nil && pid != 0 {
		p.SetPID(pid)
	}
	return p
}

func (r *Resolver) noteChange(change capture.CodeChange) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if p := r.processes[change.Process]; p != nil {
		p.NoteChange(change)
		r.changed[p] = true
	}
}

// Poll moves records out of the source's ring. It never blocks, and may run beside Resolve.
// It reports whether any have come since the last time, or stacks wait to be taken.
func (r *Resolver) Poll() (busy bool) {
	busy = r.inbox.Poll() || r.namer.hasReady()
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
	p, id := r.identifyToken(serial, token, false)
	if p != nil && p.borrowers[id] != nil {
		return r.join(p, id)
	}
	return id
}

func (r *Resolver) identifyToken(serial, token uint32, lends bool) (*process, events.StackID) {
	if r.recent == nil || r.recent.Serial() != serial {
		r.recent = r.process(serial, 0)
	}
	p := r.recent
	if token&capture.SampleToken == 0 {
		return p, events.StackID(token)
	}
	sample := r.inbox.Take(token)
	if p == nil || sample == nil || sample.Header.Process != serial {
		return p, 0
	}
	if r.hurry.Load() && !lends {
		if !r.pace.admits(time.Now(), sample.Size) {
			return p, 0
		}
		defer func(began time.Time) { r.pace.spent(began, time.Now()) }(time.Now())
	}
	return p, r.identify(p, sample, lends)
}

func (r *Resolver) identify(p *process, sample *capture.Sample, lends bool) events.StackID {
	native, leaf := r.nativeFrames(p, sample)
	stack := merge(p, sample, native)
	key := stack.fingerprint()
	id := p.ids[key]
	if id == 0 {
		limit := maxStacks
		if !stack.small {
			limit *= 2
		}
		if len(p.ids) >= limit {
			return 0
		}
		switch id = r.nextID(); {
		case id == 0:
			return 0
		case stack.workerFrame() >= 0:
			p.borrowers[id] = stack
		case lends:
			p.lenders[id] = stack
		case !r.namer.name(id, p.Process, stack):
			return 0
		}
		p.ids[key] = id
	}
	if leaf != 0 && !stack.doubtful {
		r.forest.Name(sample, leaf, uint32(id))
	}
	return id
}

// nextID returns 0 once they are used up.
func (r *Resolver) nextID() events.StackID {
	if r.lastID+1 == capture.SampleToken {
		return 0
	}
	r.lastID++
	return r.lastID
}

// Forget drops a process that has exited, and closes its files once its stacks have
// their names. It is for Resolve's goroutine.
func (r *Resolver) Forget(serial uint32) {
	r.recent = nil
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

// TakeNamed returns each stack once. Naming pauses while many wait for this.
func (r *Resolver) TakeNamed() []Named { return r.namer.take() }

// Flush returns once every ID so far has its names, or after a deadline.
func (r *Resolver) Flush() { r.namer.flush() }

// Close drops the stacks that have no names yet, and releases all files.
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
