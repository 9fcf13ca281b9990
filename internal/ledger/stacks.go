package ledger

import (
	"hash/maphash"
	"maps"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/index"
)

// stackTable has the stacks of one process, which share most of their frames. It goes
// when its process is forgotten.
type stackTable struct {
	frames  []events.Frame
	byValue index.Table // a frame's index plus 1
	texts   map[string]string
	stacks  map[events.StackID]storedStack
	bytes   int // an estimate of all this
}

type storedStack struct {
	frames        []uint32
	note, purpose string
	truncated     bool
}

// What a stack, a frame and a shared text take, with their entries in the tables.
const stackBytes, frameBytes, textBytes = 160, 176, 64

func (s storedStack) bytes() int { return stackBytes + 4*len(s.frames) + len(s.note) + len(s.purpose) }

var frameSeed = maphash.MakeSeed()

// intern returns the index of a frame, which it adds if it is new.
func (t *stackTable) intern(f events.Frame) uint32 {
	for _, text := range []*string{&f.Function, &f.File, &f.Module, &f.BuildID, &f.Text} {
		*text = clipTo(*text, maxFrameTextBytes)
	}
	hash := uint32(maphash.Comparable(frameSeed, f))
	if found := t.byValue.Find(hash, func(i uint32) bool { return t.frames[i-1] == f }); found != 0 {
		return found - 1
	}
	f.File, f.Module, f.BuildID = t.shared(f.File), t.shared(f.Module), t.shared(f.BuildID)
	t.frames = append(t.frames, f)
	t.byValue.Insert(hash, uint32(len(t.frames)))
	t.bytes += frameBytes + len(f.Function) + len(f.Text)
	return uint32(len(t.frames) - 1)
}

func (t *stackTable) shared(text string) string {
	if known, found := t.texts[text]; found || text == "" {
		return known
	}
	if t.texts == nil {
		t.texts = map[string]string{}
	}
	t.texts[text] = text
	t.bytes += textBytes + len(text)
	return text
}

func (t *stackTable) add(stack *events.Stack) {
	frames := stack.Frames[:min(len(stack.Frames), maxFrames)]
	truncated := stack.Truncated || len(stack.Frames) > maxFrames
	stored := storedStack{make([]uint32, len(frames)), clip(stack.Note), clip(stack.Purpose), truncated}
	for i := range frames {
		stored.frames[i] = t.intern(frames[i])
	}
	t.put(stack.ID, stored)
}

func (t *stackTable) put(id events.StackID, stored storedStack) {
	if t.stacks == nil {
		t.stacks = map[events.StackID]storedStack{}
	}
	t.stacks[id] = stored
	t.bytes += stored.bytes()
}

func (t *stackTable) ids() []events.StackID { return slices.Sorted(maps.Keys(t.stacks)) }

func (t *stackTable) stack(id events.StackID) events.Stack {
	stored := t.stacks[id]
	stack := events.Stack{ID: id, Truncated: stored.truncated, Note: stored.note, Purpose: stored.purpose}
	if len(stored.frames) > 0 {
		stack.Frames = make([]events.Frame, len(stored.frames))
	}
	for i, frame := range stored.frames {
		stack.Frames[i] = t.frames[frame]
	}
	return stack
}

// nameStack keeps the first names that a stack is given. A stack of process 0, as all
// are in recordings of format 1, stays for good.
func (b *Books) nameStack(owner events.ProcessID, stack *events.Stack) {
	p := b.processByID[owner]
	if stack.ID == 0 || b.stackTables[stack.ID] != nil || p == nil && owner != 0 {
		return
	}
	if p == nil {
		if b.commonStacks.bytes >= b.limits.stackBytes {
			b.refusedStacks++
			return
		}
		b.commonStacks.add(stack)
		b.stackTables[stack.ID] = b.commonStacks
		return
	}
	if !b.admit(p, stackRoom) {
		b.refusedStacks++
		return
	}
	before := p.stacks.bytes
	p.stacks.add(stack)
	b.stackTables[stack.ID] = &p.stacks
	b.charge(p, load{stackRoom: p.stacks.bytes - before})
}

// stack returns the names of a stack, or none if they have yet to arrive.
func (b *Books) stack(id events.StackID) events.Stack {
	if table := b.stackTables[id]; table != nil {
		return table.stack(id)
	}
	if id != 0 && b.refusedStacks > 0 {
		return events.Stack{ID: id, Truncated: true, Note: "too many call stacks: the names of the newest were left out"}
	}
	return events.Stack{ID: id}
}

// visitStacks visits every stack that the process's books refer to.
func (p *process) visitStacks(visit func(events.StackID)) {
	visit(p.releaseStack)
	for _, s := range p.sites {
		visit(s.stack)
		for _, hold := range s.holdsAtExit.reasons {
			visit(hold.stack)
		}
		for _, f := range s.freedBy {
			visit(f.stack)
		}
	}
	for i := range p.failures {
		visit(p.failures[i].stack)
	}
	for _, x := range p.extraReleases {
		visit(x.stack)
	}
	for o := range p.objects.liveSince(0) {
		visit(o.retainStack)
		if h := p.objects.historyOf(o); h != nil {
			for _, step := range h.steps[:h.count] {
				visit(step.stack)
			}
			for _, retain := range h.nested {
				visit(retain.stack)
			}
		}
	}
}
