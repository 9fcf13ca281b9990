package codemap

import (
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// restFactor is how many times as long as a look took we wait before the next unasked one.
const restFactor = 4

// Process is one image of one process. It is safe for concurrent use.
type Process struct {
	serial   uint32
	modules  *Modules
	runtimes capture.Runtimes
	later    func(func()) // runs a function once the stacks so far have their names

	mutex       sync.Mutex
	pid         int // 0 until it is known, and once the process has gone
	history     History
	key         probes.BpfStackImageKey
	interpreter *Module
	hasRuntime  bool // in runtimes
	owner       Owner
	closed      bool
	// One goroutine at a time looks. next is closed when the look after its current one ends.
	looking   bool
	next      chan struct{}
	lookBegan time.Time
	restUntil time.Time
}

// NewProcess has not looked at the process yet.
func NewProcess(serial uint32, modules *Modules, runtimes capture.Runtimes, later func(func())) *Process {
	return &Process{serial: serial, modules: modules, runtimes: runtimes, later: later}
}

// Serial returns the source's number for the process.
func (p *Process) Serial() uint32 { return p.serial }

// SetPID says where the process is in /proc.
func (p *Process) SetPID(pid int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.pid = pid
}

// PID returns 0 where another look could find nothing.
func (p *Process) PID() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.pid
}

// History returns what is known of the process's code.
func (p *Process) History() History {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.history
}

// Interpreter returns the module that holds Python, or nil.
func (p *Process) Interpreter() *Module {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.interpreter
}

// Owner is zero until the first look.
func (p *Process) Owner() Owner {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.owner
}

// NoteChange records that the process has mapped code.
func (p *Process) NoteChange(change capture.CodeChange) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.history = p.history.withChange(change)
}

// Look reads the mappings and opens their files. It waits only so long for a file
// system that hangs, and only once.
func (p *Process) Look() {
	p.mutex.Lock()
	done := p.requestLook()
	deadline := time.NewTimer(time.Until(p.lookBegan.Add(safefile.Patience)))
	p.mutex.Unlock()
	defer deadline.Stop()
	select {
	case <-done:
	case <-deadline.C:
	}
}

// StartLook is Look, but returns at once.
func (p *Process) StartLook() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.requestLook()
}

// StartLookIfRested is StartLook, but returns false instead if the last was too recent.
func (p *Process) StartLookIfRested() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.looking || time.Now().Before(p.restUntil) {
		return false
	}
	p.requestLook()
	return true
}

func (p *Process) requestLook() <-chan struct{} {
	if p.next == nil {
		p.next = make(chan struct{})
	}
	if !p.looking {
		p.looking, p.lookBegan = true, time.Now()
		go p.lookWhileAsked()
	}
	return p.next
}

func (p *Process) lookWhileAsked() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for p.next != nil {
		done := p.next
		p.next, p.lookBegan = nil, time.Now()
		if pid := p.pid; pid != 0 && !p.closed {
			p.mutex.Unlock()
			if !p.look(pid) {
				p.SetPID(0)
			}
			p.mutex.Lock()
		}
		p.restUntil = time.Now().Add(min(restFactor*time.Since(p.lookBegan), 100*time.Millisecond))
		close(done)
	}
	if p.looking = false; p.closed {
		p.releaseAll()
	}
}

// Close lets go of the files. A look that is under way does so when it ends.
func (p *Process) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed = true; !p.looking {
		p.releaseAll()
	}
}

func (p *Process) releaseAll() {
	held := map[*Mapping]bool{}
	for _, s := range p.history.snapshots {
		for _, mapping := range s.mappings {
			held[mapping] = true
		}
	}
	for mapping := range held {
		p.release(mapping)
	}
	if p.hasRuntime {
		p.runtimes.Remove(p.serial, p.key)
	}
	if p.owner.Root != nil {
		p.owner.Root.Close()
	}
	p.history, p.hasRuntime, p.owner.Root = History{}, false, nil
}

func (p *Process) release(mappings ...*Mapping) {
	for _, mapping := range mappings {
		if mapping.file != nil {
			p.modules.release(mapping.file)
		}
	}
}
