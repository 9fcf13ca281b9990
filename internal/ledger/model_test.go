package ledger

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// model keeps the counting rules in the plainest way. It is never told of a
// release that fails, and finds each figure by adding up all objects ever made.
type model struct {
	objects []*modelObject
	exited  map[events.ProcessID]bool
	usages  map[string]snapshot.Usage
	// atPeak has, for each account, what every account held at its peak.
	atPeak map[string]map[string]uint64
}

type modelObject struct {
	events.Event // its creation
	parent       *modelObject
	references   int
	failing      int // releases that have begun and will fail
	freed        bool
}

func (m *model) living(p events.ProcessID) (found []*modelObject) {
	for _, o := range m.objects {
		if o.Process == p && !o.freed {
			found = append(found, o)
		}
	}
	return found
}

func (m *model) collect() {
	for _, o := range slices.Backward(m.objects) {
		if !o.freed && o.references == 0 &&
			!slices.ContainsFunc(m.objects, func(c *modelObject) bool { return c.parent == o && !c.freed }) {
			o.freed = true
		}
	}
}

func (o *modelObject) accounts() (names []string) {
	if o.Kind == events.KindNone {
		return nil
	}
	counted, layered := o.Kind == events.KindDevice || o.Kind == events.KindManaged || o.Kind == events.KindUnknown,
		o.Traits&events.Layered != 0
	names = append(names, fmt.Sprint(o.Process, "site", o.Stack, o.Kind, layered, o.Type == scripted.Mem))
	if counted {
		names = append(names, fmt.Sprint(o.Process, "api", o.Type == scripted.Mem))
	}
	if !layered {
		names = append(names, fmt.Sprint(o.Process, "kind", o.Kind))
	}
	if counted && !layered {
		names = append(names, fmt.Sprint(o.Process, "memory"), fmt.Sprint(o.Process, "device", o.Device),
			fmt.Sprint("whole", o.Device),
			"whole")
	}
	return names
}

func (m *model) recount(now time.Duration, accounts map[*modelObject][]string) {
	fresh := map[string]snapshot.Usage{}
	for _, o := range m.objects {
		for _, name := range accounts[o] {
			u := fresh[name]
			u.Allocations, u.Allocated = u.Allocations+1, u.Allocated+o.Size
			if o.freed || m.exited[o.Process] && name[0] == 'w' {
				u.Frees, u.Freed = u.Frees+1, u.Freed+o.Size
			} else {
				u.Outstanding += o.Size
			}
			fresh[name] = u
		}
	}
	held := map[string]uint64{}
	for name, u := range fresh {
		held[name] = u.Outstanding
		if u.Peak, u.PeakAt = m.usages[name].Peak, m.usages[name].PeakAt; u.Outstanding > u.Peak {
			u.Peak, u.PeakAt, m.atPeak[name] = u.Outstanding, now, held
		}
		m.usages[name] = u
	}
}

func usagesIn(view *snapshot.Snapshot) map[string]snapshot.Usage {
	usages := map[string]snapshot.Usage{}
	put := func(u snapshot.Usage, name ...any) {
		if u.Allocations > 0 {
			usages[fmt.Sprint(name...)] = u
		}
	}
	put(view.Memory, "whole")
	for _, d := range view.Devices {
		put(d.Memory, "whole", d.ID)
	}
	for _, p := range view.Processes {
		put(p.Memory, p.ID, "memory")
		for _, d := range view.Devices {
			put(p.ByDevice[d.Key], p.ID, "device", d.ID)
		}
		for api, u := range p.ByAPI {
			put(u, p.ID, "api", api == "opencl")
		}
		for kind, u := range p.ByKind {
			put(u, p.ID, "kind", kind)
		}
		for _, s := range p.Sites {
			put(s.Usage, p.ID, "site", s.Stack.ID, s.Kind, s.Layered, s.API == "opencl")
		}
	}
	return usages
}

// program makes random calls from several processes and threads, to a trace and
// to the model. Handles are few, and are given out again at once.
type program struct {
	*model
	*rand.Rand
	trace     *scripted.Trace
	processes []scripted.Process
	failing   map[[2]uint32]*modelObject // by process and thread
	accounts  map[*modelObject][]string
}

func runProgram(seed uint64, steps int) *program {
	g := &program{
		model: &model{exited: map[events.ProcessID]bool{}, usages: map[string]snapshot.Usage{},
			atPeak: map[string]map[string]uint64{}},
		Rand:  rand.New(rand.NewPCG(seed, 0)),
		trace: scripted.New(), failing: map[[2]uint32]*modelObject{}, accounts: map[*modelObject][]string{},
	}
	g.processes = []scripted.Process{g.trace.Start("a"), g.trace.Start("b")}
	for step := 0; step < steps || len(g.failing) > 0; step++ {
		g.step(step >= steps)
		g.collect()
		g.recount(g.trace.Now, g.accounts)
	}
	return g
}

func (o *modelObject) name() scripted.Object { return scripted.Object{Type: o.Type, Handle: o.Handle} }

func (g *program) step(finishing bool) {
	which := g.IntN(len(g.processes))
	p := g.processes[which]
	p.Thread, p.Stack, p.Device = g.Uint32N(4), events.StackID(g.IntN(3)), events.DeviceID(g.IntN(3))
	thread := [2]uint32{uint32(p.ID), p.Thread}
	if o := g.failing[thread]; o != nil {
		p.Undo(o.name())
		o.failing--
		delete(g.failing, thread)
		return
	}
	living := g.living(p.ID)
	var o *modelObject
	if len(living) > 0 {
		o = living[g.IntN(len(living))]
	}
	calm := !slices.ContainsFunc(living, func(o *modelObject) bool { return o.failing > 0 })
	switch choice := g.IntN(100); {
	case finishing:
	case o == nil || choice < 30:
		g.create(p, living, o)
	case choice < 38:
		p.Retain(o.name())
		o.references++
	case choice < 75 && (o.references > o.failing || o.failing == 0):
		p.Release(o.name())
		o.references = max(0, o.references-1)
	case choice < 92 && o.references > o.failing:
		p.Release(o.name())
		o.failing++
		g.failing[thread] = o
	case choice < 95:
		p.Release(scripted.Object{Type: scripted.Mem, Handle: 999})
		p.Wait(time.Duration(g.IntN(2000)) * time.Millisecond)
	case choice < 99 && calm:
		p.Do(events.OpDropOwned, 0, scripted.Object{}).Owner = 1
		for _, o := range living {
			o.freed = o.Owner == 1
		}
	case calm:
		p.Exit()
		g.exited[p.ID] = true
		g.processes[which] = g.trace.Start("next")
	}
}

func (g *program) create(p scripted.Process, living []*modelObject, parent *modelObject) {
	name := scripted.Object{Type: []events.TypeID{scripted.Mem, scripted.DevicePointer}[g.IntN(2)], Handle: 1 + g.Uint64N(12)}
	if slices.ContainsFunc(living, func(o *modelObject) bool { return o.name() == name }) {
		return
	}
	e := p.Do(events.OpCreate, events.CallID(name.Type), name)
	e.Kind, e.Size, e.Owner = events.Kind(g.IntN(int(events.KindHeap))), g.Uint64N(8), g.Uint64N(3)
	if g.IntN(8) == 0 {
		e.Traits = events.Layered
	}
	o := &modelObject{references: 1}
	if parent != nil && g.IntN(3) == 0 {
		o.parent, e.Parent, e.ParentType = parent, parent.Handle, parent.Type
	}
	o.Event = *e
	g.objects = append(g.objects, o)
	g.accounts[o] = o.accounts()
}

func TestLedgerAgreesWithANaiveModel(t *testing.T) {
	for seed := range uint64(80) {
		g := runProgram(seed, 300)
		b := foldWithin(t, defaultLimits, g.trace.Events)
		view := b.Snapshot(everything)
		got := usagesIn(view)
		for name, want := range g.usages {
			equal(t, fmt.Sprintf("seed %d, account %s", seed, name), got[name], want)
		}
		equal(t, "accounts", len(got), len(g.usages))
		for _, p := range view.Processes {
			equal(t, "gaps", p.Gaps, nil)
			for _, s := range p.Sites {
				if s.Tier != snapshot.TierCounted {
					continue
				}
				name := fmt.Sprint(p.ID, "site", s.Stack.ID, s.Kind, s.Layered, s.API == "opencl")
				own, joint := g.atPeak[fmt.Sprint(p.ID, "memory")][name], g.atPeak["whole"][name]
				if p.Exited && p.ExitedAt < view.Memory.PeakAt {
					joint = 0
				}
				equal(t, fmt.Sprintf("seed %d, %s at the peaks", seed, name), [2]uint64{s.AtPeak.Bytes, s.AtJointPeak.Bytes},
					[2]uint64{own, joint})
			}
			equal(t, "live objects", p.Objects, uint64(len(g.living(p.ID))))
			for i, o := range b.Objects(snapshot.ObjectQuery{Process: p.ID, Order: snapshot.OldestFirst, Limit: 99}).Objects {
				want := g.living(p.ID)[i]
				equal(t, fmt.Sprintf("seed %d, handle and references", seed), [2]uint64{o.Handle, uint64(o.References)},
					[2]uint64{want.Handle, uint64(want.references)})
			}
		}
	}
}
