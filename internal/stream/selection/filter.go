package selection

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger"
)

// maxExited bounds the chosen processes that are remembered after their exit, for the names
// of their stacks and their survivors come later.
const maxExited = 8192

// Filter passes all that the chosen processes do. Of any other, it passes at most its public
// identity and the driver's figures.
type Filter struct {
	admits func(*events.Process) bool
	family *family // of nobody, in a user's filter
	// listsOthers shows every other process. Without it, one shows as a bystander once a driver names it.
	listsOthers bool

	living    map[events.ProcessID]*member
	exited    map[events.ProcessID]bool // and chosen
	recentID  events.ProcessID
	recent    *member
	ownerless *ownerlessStacks
	begun     bool
	kept      []events.Event
}

// member is a living process of the unfiltered stream.
type member struct {
	identity *events.Process
	chosen   bool
	shown    bool // its public identity has been passed on
	missed   bool // something of it has been left out
}

// Of returns a filter for a choice that is not all.
func Of(choice Choice) *Filter {
	f := &Filter{family: newFamily(choice), living: map[events.ProcessID]*member{}, exited: map[events.ProcessID]bool{}}
	f.admits = f.family.admits
	return f
}

// OfUser returns a filter for one user's processes, which lists everyone else's too.
func OfUser(uid uint32) *Filter {
	f := Of(Choice{})
	f.admits = func(p *events.Process) bool { return p.UID != nil && *p.UID == uid }
	f.listsOthers = true
	return f
}

// Chosen reports whether all of a process passes.
func (f *Filter) Chosen(id events.ProcessID) bool {
	if m := f.living[id]; m != nil {
		return m.chosen
	}
	return f.exited[id]
}

// Found reports whether one of a choice's PIDs has led to a process so far.
func (f *Filter) Found(pid int) bool { return f.family.found[pid] }

// Resolved returns the choice with the PIDs that its names stand for, as far as the stream has shown them.
// With that, a second pass has all of a process that took its name late.
func (f *Filter) Resolved() Choice {
	return Choice{PIDs: slices.Sorted(maps.Keys(f.family.roots)), Names: f.family.Names, Started: maps.Clone(f.family.roots)}
}

// AnyAlive reports whether a chosen process has yet to exit.
func (f *Filter) AnyAlive() bool {
	for _, m := range f.living {
		if m.chosen {
			return true
		}
	}
	return false
}

// Apply is a stream.Transform. It narrows a checkpoint that starts the stream, and drops later ones.
func (f *Filter) Apply(batch []events.Event) ([]events.Event, error) {
	clear(f.kept) // or a large checkpoint would stay in memory
	f.kept = f.kept[:0]
	for i := range batch {
		e := &batch[i]
		checkpoint, isCheckpoint := e.Detail.(*events.Checkpoint)
		switch {
		case isCheckpoint && !f.begun:
			excerpt := func(whole ledger.Whole) (*events.Checkpoint, error) {
				return ledger.Excerpt(checkpoint, whole, f.rewrite)
			}
			if err := f.restore(e, excerpt); err != nil {
				return nil, fmt.Errorf("select processes: %w", err)
			}
		case isCheckpoint:
		case e.Process == 0:
			f.takeShared(e)
		default:
			f.takeOwned(e)
		}
		f.begun = true
	}
	return f.kept, nil
}

func (f *Filter) inform(at *events.Event, id events.ProcessID, detail events.Detail) {
	f.kept = append(f.kept, events.Event{Time: at.Time, Process: id, Detail: detail})
}

func (f *Filter) takeShared(e *events.Event) {
	switch detail := e.Detail.(type) {
	case nil:
		f.inform(e, 0, nil)
	case *events.Start:
		f.noteStart(detail)
	case *events.Stack:
		if f.ownerless.offer(detail) {
			f.inform(e, 0, detail)
		}
	case *events.DriverSample:
		f.showHolders(e, detail.Uses)
	case *events.Totals:
		f.showHolders(e, detail.Uses)
	}
	if public := publicDetail(e.Detail); public != nil {
		f.inform(e, 0, public)
	}
}

func (f *Filter) showHolders(at *events.Event, uses []events.DriverUse) {
	for _, use := range uses {
		if m := f.living[use.Process]; m != nil && !m.chosen && !m.shown {
			f.show(at, use.Process, m)
		}
	}
}

func (f *Filter) noteStart(start *events.Start) {
	if start.Source == "" {
		f.ownerless = newOwnerlessStacks()
	}
}

func (f *Filter) takeOwned(e *events.Event) {
	if e.Process != f.recentID {
		f.recentID, f.recent = e.Process, f.living[e.Process]
	}
	m := f.recent
	identity, describes := e.Detail.(*events.Process)
	switch {
	case m == nil && f.exited[e.Process]:
		f.kept = append(f.kept, *e)
	case describes:
		f.describe(e, identity)
	case m == nil:
	case e.Op == events.OpExit:
		f.exit(e, m)
	case m.chosen:
		f.kept = append(f.kept, *e)
		if stack := f.ownerless.use(e.Stack); stack != nil {
			f.inform(e, 0, stack)
		}
	default:
		m.missed = true
	}
}

// enter notes who a process is. One that was chosen stays so: a family keeps a member whose
// parent has gone, and a user who could start a process may follow it.
func (f *Filter) enter(id events.ProcessID, identity *events.Process) *member {
	m := f.living[id]
	if m == nil {
		m = &member{}
		f.living[id] = m
	}
	f.recentID, f.recent = id, m
	m.identity, m.chosen = identity, m.chosen || f.admits(identity)
	return m
}

func (f *Filter) describe(e *events.Event, identity *events.Process) {
	switch m := f.enter(e.Process, identity); {
	case m.chosen:
		if f.kept = append(f.kept, *e); m.missed {
			m.missed = false
			f.inform(e, e.Process, &events.Gap{
				Kind: events.GapLateAttach, Count: 1, Detail: "it came to be selected only after its first calls",
			})
		}
	case m.shown || f.listsOthers:
		f.show(e, e.Process, m)
	}
}

func (f *Filter) show(at *events.Event, id events.ProcessID, m *member) {
	f.inform(at, id, f.outline(m))
	if !m.shown && f.listsOthers {
		f.inform(at, id, anothersGap)
	}
	m.shown = true
}

var anothersGap = &events.Gap{
	Kind: events.GapUntraced, Count: 1, Detail: "it is another user's",
	Remedy: "Its owner and root see more.",
}

func (f *Filter) outline(m *member) *events.Process {
	public := publicIdentity(m.identity)
	public.Bystander = public.Bystander || !f.listsOthers
	return public
}

func (f *Filter) exit(e *events.Event, m *member) {
	if m.shown && !m.chosen && f.listsOthers { // there is nothing left to list it for
		gone := publicIdentity(m.identity)
		gone.Bystander = true
		f.inform(e, e.Process, gone)
	}
	if m.chosen || m.shown {
		f.kept = append(f.kept, events.Event{Time: e.Time, Process: e.Process, Op: events.OpExit})
	}
	f.retire(e.Process, m)
}

func (f *Filter) retire(id events.ProcessID, m *member) {
	delete(f.living, id)
	f.recentID, f.recent = 0, nil
	if !m.chosen {
		return
	}
	f.family.exited(m.identity.PID)
	if len(f.exited) >= maxExited {
		for _, oldest := range slices.Sorted(maps.Keys(f.exited))[:maxExited/2] {
			delete(f.exited, oldest)
		}
	}
	f.exited[id] = true
}

// Excerpter is books that can give a part of their state, as a monitor does.
type Excerpter interface {
	Excerpt(ledger.Whole, ledger.Rewrite) *events.Checkpoint
}

// Begin starts the stream with the chosen part of some books. It costs less than applying their checkpoint.
func (f *Filter) Begin(now time.Duration, books Excerpter) []events.Event {
	f.begun = true
	_ = f.restore(&events.Event{Time: now}, func(whole ledger.Whole) (*events.Checkpoint, error) {
		return books.Excerpt(whole, f.rewrite), nil
	})
	return f.kept
}

func (f *Filter) restore(e *events.Event, excerpt func(ledger.Whole) (*events.Checkpoint, error)) error {
	var exited []events.ProcessID
	narrowed, err := excerpt(func(id events.ProcessID, identity *events.Process, hasExited bool) bool {
		if hasExited {
			exited = append(exited, id)
		}
		m := f.enter(id, new(*identity))
		m.missed = !m.chosen
		return m.chosen
	})
	if err != nil {
		return err
	}
	for _, id := range exited {
		f.retire(id, f.living[id])
	}
	f.inform(e, 0, narrowed)
	for _, id := range slices.Sorted(maps.Keys(f.living)) {
		if m := f.living[id]; !m.chosen && f.listsOthers {
			f.show(e, id, m)
		}
	}
	return nil
}

// rewrite is given each text that is left in a narrowed checkpoint.
func (f *Filter) rewrite(id events.ProcessID, detail events.Detail) events.Detail {
	if f.Chosen(id) {
		return detail
	}
	switch d := detail.(type) {
	case *events.Start:
		f.noteStart(d)
	case *events.Stack: // only those that the chosen use are left
		return detail
	case *events.Process:
		if id == 0 { // a holder at some failure
			return publicIdentity(d)
		}
		if m := f.living[id]; m != nil && f.listsOthers {
			return f.outline(m)
		}
		return nil
	}
	return publicDetail(detail)
}
