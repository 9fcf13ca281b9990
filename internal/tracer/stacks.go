package tracer

import (
	"sync"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks"
)

// stackFeed ties the stack resolver to the stream. A nil one does nothing, for a
// trace without stacks.
type stackFeed struct {
	resolver *stacks.Resolver
	// owners has the process of each stack that still waits for its names.
	owners map[events.StackID]events.ProcessID
	newest events.StackID

	mutex sync.Mutex
	ready []*events.Stack
}

func newStackFeed(link any) (*stackFeed, error) {
	f := &stackFeed{owners: map[events.StackID]events.ProcessID{}}
	var err error
	f.resolver, err = stacks.New(link.(map[string]*ebpf.Map), func(stack *events.Stack) {
		f.mutex.Lock()
		defer f.mutex.Unlock()
		f.ready = append(f.ready, stack)
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *stackFeed) resolve(p *process, token uint32) events.StackID {
	id := f.resolver.Resolve(p.Serial, token)
	if id > f.newest {
		f.newest, f.owners[id] = id, p.id
	}
	return id
}

func (f *stackFeed) takeOwner(id events.StackID) events.ProcessID {
	owner := f.owners[id]
	delete(f.owners, id)
	return owner
}

// named returns the stacks that have got their names since the last call.
func (f *stackFeed) named(hurry bool) (ready []*events.Stack) {
	if f == nil {
		return nil
	}
	f.resolver.SetHurry(hurry)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	ready, f.ready = f.ready, nil
	return ready
}

func (f *stackFeed) prepare(process source.Process) {
	if f != nil && process.PID != 0 {
		f.resolver.Prepare(process.Serial, process.PID)
	}
}

func (f *stackFeed) prepareSoon(process source.Process) {
	if f != nil && process.PID != 0 {
		f.resolver.PrepareSoon(process.Serial, process.PID)
	}
}

func (f *stackFeed) poll() (busy bool) { return f != nil && f.resolver.Poll() }

func (f *stackFeed) forget(serial uint32) {
	if f != nil {
		f.resolver.Forget(serial)
	}
}

// flush waits for all names, and reports whether there may be new ones.
func (f *stackFeed) flush() bool {
	if f != nil {
		f.resolver.Flush()
	}
	return f != nil
}

func (f *stackFeed) close() {
	if f != nil {
		f.resolver.Close()
	}
}
