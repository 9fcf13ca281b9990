package selection

import "github.com/gpumemtop/gpumemtop/events"

// maxOwnerless is far above the stacks that release 0.1.0 could keep.
const maxOwnerless = 1 << 20

// ownerlessStacks picks out the chosen processes' stacks in a recording of format 1, which
// does not say whose a stack is. A nil one passes none.
type ownerlessStacks struct {
	used    map[events.StackID]bool
	waiting map[events.StackID]*events.Stack
}

func newOwnerlessStacks() *ownerlessStacks {
	return &ownerlessStacks{used: map[events.StackID]bool{}, waiting: map[events.StackID]*events.Stack{}}
}

// offer reports whether a stack has been used. If not, it waits until it is.
func (o *ownerlessStacks) offer(stack *events.Stack) bool {
	if o == nil {
		return false
	}
	if !o.used[stack.ID] && len(o.waiting) < maxOwnerless {
		o.waiting[stack.ID] = stack
	}
	return o.used[stack.ID]
}

// use returns a stack that was waiting for this, or nil.
func (o *ownerlessStacks) use(id events.StackID) *events.Stack {
	if o == nil || id == 0 || o.used[id] || len(o.used) >= maxOwnerless {
		return nil
	}
	stack := o.waiting[id]
	o.used[id] = true
	delete(o.waiting, id)
	return stack
}
