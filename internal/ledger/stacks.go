package ledger

import (
	"iter"

	"github.com/gpumemtop/gpumemtop/events"
)

type stackTable struct {
	byID    map[events.StackID]ownedStack
	bytes   int
	refused uint64
}

// ownedStack goes when its owner, the process of its event, is forgotten. One
// with no owner goes with the last process that used it.
type ownedStack struct {
	stack *events.Stack
	owner events.ProcessID
}

const stackBytes, frameBytes = 96, 88

// weight estimates the memory of a stack, as if it shared no strings.
func weight(stack *events.Stack) int {
	bytes := stackBytes + len(stack.Note)
	for i := range stack.Frames {
		f := &stack.Frames[i]
		bytes += frameBytes + len(f.Function) + len(f.File) + len(f.Module) + len(f.BuildID)
	}
	return bytes
}

func (t *stackTable) put(s ownedStack) {
	t.remove(s.stack.ID)
	t.byID[s.stack.ID] = s
	t.bytes += weight(s.stack)
}

func (t *stackTable) remove(id events.StackID) {
	if old, found := t.byID[id]; found {
		t.bytes -= weight(old.stack)
		delete(t.byID, id)
	}
}

func (b *Books) nameStack(owner events.ProcessID, stack *events.Stack) {
	if stack.ID == 0 {
		return
	}
	if room := b.limits.stackBytes - weight(stack); room <= 0 || !b.makeRoom(&b.stacks.bytes, room) {
		b.stacks.refused++
		return
	}
	b.stacks.put(ownedStack{stack, owner})
}

// stack returns the names of a stack, or none if they have yet to arrive.
func (b *Books) stack(id events.StackID) events.Stack {
	if known, found := b.stacks.byID[id]; found {
		stack := *known.stack
		if len(stack.Frames) == 0 {
			stack.Frames = nil // as it would be after a checkpoint
		}
		return stack
	}
	if id != 0 && b.stacks.refused > 0 {
		return events.Stack{ID: id, Truncated: true, Note: "too many call stacks: the names of the newest were left out"}
	}
	return events.Stack{ID: id}
}

func (b *Books) dropStacksOf(forgotten []*process) {
	unused := map[events.StackID]bool{}
	for id, s := range b.stacks.byID {
		if s.owner != 0 && b.processByID[s.owner] == nil {
			unused[id] = true
		}
	}
	for id := range stacksUsedBy(forgotten) {
		if b.stacks.byID[id].owner == 0 {
			unused[id] = true
		}
	}
	for id := range stacksUsedBy(b.processes) {
		delete(unused, id)
	}
	for id := range unused {
		b.stacks.remove(id)
	}
}

func stacksUsedBy(processes []*process) iter.Seq[events.StackID] {
	return func(yield func(events.StackID) bool) {
		var ids []events.StackID
		for _, p := range processes {
			ids = p.appendStacks(ids[:0])
			for _, id := range ids {
				if !yield(id) {
					return
				}
			}
		}
	}
}

func (p *process) appendStacks(ids []events.StackID) []events.StackID {
	for _, s := range p.sites {
		ids = append(ids, s.stack)
		for _, hold := range s.holdsAtExit.reasons {
			ids = append(ids, hold.stack)
		}
	}
	for i := range p.failures {
		ids = append(ids, p.failures[i].stack)
	}
	return ids
}
