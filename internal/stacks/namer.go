package stacks

import (
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stacks/codemap"
)

const (
	// maxUnnamedFrames bounds the queue of stacks that wait for their names. One user may fill
	// half, and with the stacks of small allocations three quarters of that.
	maxUnnamedFrames = 2 << 20
	// maxReadyFrames bounds the named stacks that wait to be taken, which are many times larger.
	maxReadyFrames = 1 << 15
	maxHeld        = 1024 // stacks of one process
	flushDeadline  = 30 * time.Second
	// tableLife is how long symbols and debug information are kept after the last new stack.
	tableLife = 5 * time.Second
)

// namer runs jobs in order on one goroutine, since debug information is slow to read.
type namer struct {
	names *names
	wake  chan struct{}
	// held are stacks that wait for a perf map, which their process completes only when it ends.
	held map[*codemap.Process][]heldStack

	mutex         sync.Mutex
	jobs          []func()
	unnamedFrames int
	unnamedByUser map[uint32]int
	stopped       bool
	ready         []Named
	readyFrames   int
	flushes       int       // under way
	room          sync.Cond // in ready
}

type heldStack struct {
	id    events.StackID
	stack *mergedStack
}

func startNamer() *namer {
	n := &namer{
		names: newNames(), wake: make(chan struct{}, 1),
		held: map[*codemap.Process][]heldStack{}, unnamedByUser: map[uint32]int{},
	}
	n.room.L = &n.mutex
	go n.run()
	return n
}

func (n *namer) run() {
	defer n.names.close()
	idle := time.NewTimer(tableLife)
	defer idle.Stop()
	for {
		select {
		case <-idle.C:
			n.names.rest()
			continue
		case <-n.wake:
		}
		n.mutex.Lock()
		jobs, stopped := n.jobs, n.stopped
		n.jobs = nil
		n.mutex.Unlock()
		for i, job := range jobs {
			jobs[i] = nil // so that its stack can be collected
			job()
		}
		if stopped {
			return
		}
		if n.names.takeUsed() {
			idle.Reset(tableLife)
		}
	}
}

// later runs a job after those before it or, once the namer has stopped, at once.
func (n *namer) later(job func()) {
	if !n.enqueue(job) {
		job()
	}
}

func (n *namer) enqueue(job func()) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if !n.stopped {
		n.jobs = append(n.jobs, job)
		n.signal()
	}
	return !n.stopped
}

func (n *namer) signal() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// enter counts a stack as waiting, unless there is no room for it or we have stopped.
func (n *namer) enter(stack *mergedStack) bool {
	share := maxUnnamedFrames / 2
	if stack.small {
		share = share / 4 * 3
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.stopped || n.unnamedFrames+stack.size() > maxUnnamedFrames || n.unnamedByUser[stack.user]+stack.size() > share {
		return false
	}
	n.unnamedFrames += stack.size()
	n.unnamedByUser[stack.user] += stack.size()
	return true
}

// leave gives a stack's room back, and reports whether its names are still wanted.
func (n *namer) leave(stack *mergedStack) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.unnamedFrames -= stack.size()
	if n.unnamedByUser[stack.user] -= stack.size(); n.unnamedByUser[stack.user] == 0 {
		delete(n.unnamedByUser, stack.user)
	}
	return !n.stopped
}

// name returns false if there is no room for the stack.
func (n *namer) name(id events.StackID, p *codemap.Process, stack *mergedStack) bool {
	stack.user = p.Owner().UID
	return n.enter(stack) && n.enqueue(func() {
		jit := p.History().JIT
		if jit != nil && jit.NamesAtExit && len(n.held[p]) < maxHeld && !n.names.learnJIT(p, stack) {
			n.held[p] = append(n.held[p], heldStack{id, stack})
			return
		}
		n.send(id, p, stack)
	})
}

func (s *mergedStack) size() int { return len(s.frames) + 1 }

func (n *namer) send(id events.StackID, p *codemap.Process, stack *mergedStack) {
	if !n.leave(stack) {
		return
	}
	named := n.names.describe(p, stack)
	named.ID = id
	n.mutex.Lock()
	defer n.mutex.Unlock()
	// Whoever waits for a flush may be the one who would make room.
	for n.readyFrames > maxReadyFrames && n.flushes == 0 && !n.stopped {
		n.room.Wait()
	}
	n.ready, n.readyFrames = append(n.ready, Named{p.Serial(), named}), n.readyFrames+len(named.Frames)+1
}

func (n *namer) take() (ready []Named) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	ready, n.ready, n.readyFrames = n.ready, nil, 0
	n.room.Signal()
	return ready
}

func (n *namer) hasReady() bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return len(n.ready) > 0
}

func (n *namer) countFlush(change int) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.flushes += change
	n.room.Signal()
}

func (n *namer) sendHeld(p *codemap.Process) {
	var stacks []*mergedStack
	for _, held := range n.held[p] {
		stacks = append(stacks, held.stack)
	}
	n.names.learnJIT(p, stacks...)
	for _, held := range n.held[p] {
		n.send(held.id, p, held.stack)
	}
	delete(n.held, p)
}

func (n *namer) release(p *codemap.Process) {
	n.enqueue(func() {
		n.sendHeld(p)
		n.names.release(p)
		p.Close()
	})
}

func (n *namer) flush() {
	n.countFlush(1)
	defer n.countFlush(-1)
	done := make(chan struct{})
	flushed := n.enqueue(func() {
		for p := range n.held {
			n.sendHeld(p)
		}
		close(done)
	})
	if !flushed {
		return
	}
	select {
	case <-done:
	case <-time.After(flushDeadline):
	}
}

// stop does not wait for a slow file.
func (n *namer) stop() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.stopped = true
	n.room.Signal()
	n.signal()
}
