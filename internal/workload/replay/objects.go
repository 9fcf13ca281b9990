package replay

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

const (
	maxObjects = 4 << 20 // live in one process, as in the ledger
	maxDepth   = 16      // of a chain of parents
)

// object is a live recorded object.
type object struct {
	key    key
	form   form // as it was really made
	owner  uint64
	parent *object
	depth  int
	freed  bool

	references, children int
	// borrowers are the children that the runtime does not know to hold this object.
	// The stand-in keeps a reference for them once the recorded ones are gone.
	borrowers int
	borrows   bool

	parts []*cl.Object // several where one buffer would be too large
	held  int          // real references to each part
	// writer is a context's queue for filling its memory.
	writer *cl.Object
}

// process makes the calls of one recorded process, one step at a time.
type process struct {
	*cl.Session
	objects map[key]*object
	owned   map[uint64]map[*object]struct{}
	// spare is the context of all that was recorded without an OpenCL context.
	spare   *object
	omitted omissions
	result  tally.Replayed
}

func newProcess(session *cl.Session) *process {
	return &process{Session: session, objects: map[key]*object{}, owned: map[uint64]map[*object]struct{}{}, omitted: omissions{}}
}

func (p *process) take(s *step) error {
	o := p.objects[s.Object]
	switch {
	case s.Op == events.OpCreate:
		if o != nil { // its free was missed
			if err := p.free(o); err != nil {
				return err
			}
		}
		return p.create(s)
	case s.Op == events.OpDropOwned:
		for o := range p.owned[s.Owner] {
			if err := p.free(o); err != nil {
				return err
			}
		}
	case s.Op == events.OpRetain && o != nil:
		o.references++
		return p.settle(o)
	case s.Op == events.OpRelease && o != nil && o.references > 0:
		o.references--
		return p.settle(o)
	}
	return nil
}

func (p *process) create(s *step) error {
	if len(p.objects) >= maxObjects {
		return fmt.Errorf("a process has more than %d live objects, the limit for a replay", maxObjects)
	}
	o := &object{key: s.Object, form: s.Form, owner: s.Owner, references: 1, held: 1}
	if parent := p.objects[s.Parent]; parent != nil && s.Parent.Handle != 0 && parent.depth < maxDepth {
		o.parent, o.depth, o.borrows = parent, parent.depth+1, true
	}
	if err := p.make(o, s); err != nil {
		return err
	}
	if o.form.hasStorage() {
		p.result.ExtraAllocations += int64(len(o.parts)) - 1
	}
	p.objects[o.key] = o
	if o.owner != 0 {
		if p.owned[o.owner] == nil {
			p.owned[o.owner] = map[*object]struct{}{}
		}
		p.owned[o.owner][o] = struct{}{}
	}
	if o.parent == nil {
		return nil
	}
	if o.parent.children++; o.borrows {
		o.parent.borrowers++
	}
	return p.settle(o.parent)
}

// settle brings the real references into line with the recorded ones.
func (p *process) settle(o *object) error {
	if o.freed {
		return nil
	}
	if o.references == 0 && o.children == 0 {
		return p.free(o)
	}
	wanted := max(o.references, min(o.borrowers, 1))
	if o.form == asSVM {
		wanted = 1 // it has no count
	}
	return p.hold(o, wanted)
}

func (p *process) hold(o *object, wanted int) error {
	for o.held != wanted {
		change, by := p.Release, -1
		if o.held < wanted {
			change, by = p.Retain, 1
		}
		for _, part := range slices.Backward(o.parts) {
			if err := change(part); err != nil {
				return err
			}
		}
		o.held += by
	}
	return nil
}

// free ends an object, whatever holds it.
func (p *process) free(o *object) error {
	o.freed = true
	delete(p.objects, o.key)
	if delete(p.owned[o.owner], o); len(p.owned[o.owner]) == 0 {
		delete(p.owned, o.owner)
	}
	if o.form.hasStorage() {
		p.result.ExtraFrees += int64(len(o.parts)) - 1
	}
	if o.writer != nil {
		if err := p.Release(o.writer); err != nil {
			return err
		}
	}
	if err := p.hold(o, 0); err != nil || o.parent == nil {
		return err
	}
	if o.parent.children--; o.borrows {
		o.parent.borrowers--
	}
	return p.settle(o.parent)
}
