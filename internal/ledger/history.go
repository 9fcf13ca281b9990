package ledger

import (
	"math"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const (
	historySteps  = 8
	nestedRetains = 3
)

// history is kept only for an object that outlives some call on it.
type history struct {
	steps [historySteps]step // the latest count of them, oldest first
	count uint8
	// nested are the retains that took the object to 3 references, to 4, and beyond.
	// The one that took it to 2 is in the object itself.
	nested [nestedRetains]origin
}

type step struct {
	at time.Duration
	origin
	references uint32
	op         events.Op
}

func (s *store) historyOf(o *object) *history {
	if o.history == 0 {
		return nil
	}
	return &s.histories[o.history-1]
}

func (s *store) historyCount() int { return len(s.histories) - len(s.spare) }

func (s *store) addHistory(o *object) *history {
	if last := len(s.spare) - 1; last >= 0 {
		o.history, s.spare = s.spare[last], s.spare[:last]
		*s.historyOf(o) = history{}
	} else {
		s.histories = append(s.histories, history{})
		o.history = uint32(len(s.histories))
	}
	return s.historyOf(o)
}

func (b *Books) noteStep(p *process, o *object, e *events.Event) {
	if o.steps < math.MaxUint32 {
		o.steps++
	}
	h := p.objects.historyOf(o)
	if h == nil {
		// No process may take more than half of the room from the others.
		if b.used.histories >= b.limits.histories || p.objects.historyCount() >= b.limits.histories/2 {
			return
		}
		b.used.histories++
		h = p.objects.addHistory(o)
		h.nested = [nestedRetains]origin{o.firstRetain(), o.firstRetain(), o.firstRetain()}
	}
	if h.count == historySteps {
		copy(h.steps[:], h.steps[1:])
		h.count--
	}
	h.steps[h.count] = step{b.now, origin{e.Call, e.Stack}, uint32(max(o.references, 0)), e.Op}
	h.count++
}

func (o *object) firstRetain() origin { return origin{o.retainCall, o.retainStack} }

// noteRetain remembers who took the object to its present number of references.
// Releases need no note: they are taken to cancel the latest retain.
func (s *store) noteRetain(o *object, from origin) {
	if o.references <= 2 {
		o.flags, o.retainCall, o.retainStack = o.flags|wasRetained, from.call, from.stack
	} else if h := s.historyOf(o); h != nil {
		h.nested[min(o.references-3, nestedRetains-1)] = from
	}
}

// History implements snapshot.Source.
func (b *Books) History(id events.ProcessID, object snapshot.ObjectID) (snapshot.History, bool) {
	if p := b.processByID[id]; p != nil {
		for o := range p.objects.liveSince(0) {
			if o.serial == uint64(object) {
				return b.viewHistory(p, o), true
			}
		}
	}
	return snapshot.History{}, false
}

func (b *Books) viewHistory(p *process, o *object) snapshot.History {
	steps := []step{{o.created, p.siteOf(o).origin, 1, events.OpCreate}}
	if h := p.objects.historyOf(o); h != nil {
		steps = append(steps, h.steps[:h.count]...)
	}
	view := snapshot.History{Object: b.viewObject(p, o), Skipped: uint64(max(0, int64(o.steps)-int64(len(steps)-1)))}
	for _, s := range steps {
		view.Steps = append(view.Steps,
			snapshot.Step{Time: s.at, Op: s.op, Call: b.callName(s.call), References: s.references, Stack: b.stack(s.stack)})
	}
	return view
}
