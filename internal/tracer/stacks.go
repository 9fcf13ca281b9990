package tracer

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

// stackFeed ties the stack resolver to the stream. A nil one does nothing, for a
// trace without stacks.
type stackFeed struct {
	resolver *stacks.Resolver
	owners   owners
}

// owners has the ID of each serial that has had a stack. Names can come long after an exit,
// so the retired are kept for a generation or two.
type owners struct {
	live, retired, older map[uint32]events.ProcessID
}

const retiredGeneration = 8192

func (o *owners) of(serial uint32) events.ProcessID {
	return max(o.live[serial], o.retired[serial], o.older[serial])
}

func (o *owners) retire(serial uint32) {
	id, ok := o.live[serial]
	if !ok {
		return
	}
	if len(o.retired) == 0 || len(o.retired) == retiredGeneration {
		o.older, o.retired = o.retired, map[uint32]events.ProcessID{}
	}
	delete(o.live, serial)
	o.retired[serial] = id
}

func newStackFeed(link capture.Link) *stackFeed {
	return &stackFeed{resolver: stacks.New(link), owners: owners{live: map[uint32]events.ProcessID{}}}
}

func (f *stackFeed) resolve(p *process, call *source.Call) events.StackID {
	if !p.hasStacks {
		p.hasStacks, f.owners.live[p.Serial] = true, p.id
	}
	if call.Hook.Stack == apis.LendStack {
		f.resolver.Lend(p.Serial, call.Stack)
		return 0
	}
	return f.resolver.Resolve(p.Serial, call.Stack)
}

// named returns the stacks that have got their names since the last call.
func (f *stackFeed) named(hurry bool) []stacks.Named {
	if f == nil {
		return nil
	}
	f.resolver.SetHurry(hurry)
	return f.resolver.TakeNamed()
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
		f.owners.retire(serial)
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
