package tracer

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/drivers"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

const (
	orphansRecheckEvery = 2 * time.Second
	maxFamilies         = 256
)

// orphanage follows the children that keep a device open after their parent's exit.
// The driver frees the parent's memory only when the last of them has closed it.
type orphanage struct {
	families  []family
	lastCheck time.Duration
}

type family struct {
	parent     events.ProcessID
	parentDied time.Time
	survivors  []events.Survivor
	stuck      bool
}

type informer func(events.ProcessID, events.Detail)

func (o *orphanage) admit(parent events.ProcessID, children []int, inform informer) {
	f := family{parent: parent, parentDied: time.Now()}
	for _, child := range children {
		f.survivors = append(f.survivors, events.Survivor{PID: child})
	}
	if f.survivors = f.stillHolding(); len(f.survivors) > 0 && len(o.families) < maxFamilies {
		o.families = append(o.families, f)
		inform(parent, &events.Survivors{Children: f.survivors})
	}
}

func (f *family) stillHolding() []events.Survivor {
	if len(f.survivors) == 0 {
		return nil
	}
	was := *f
	return ask(f.survivors[0].PID, &f.stuck, was.look)
}

func (f *family) look() (holding []events.Survivor) {
	for _, child := range f.survivors {
		if !drivers.HoldsDevice(child.PID) {
			continue
		}
		// One that started later merely has a child's PID. /proc rounds start times.
		if info, err := procs.Describe(child.PID); err == nil && info.Started.Before(f.parentDied.Add(time.Second)) {
			holding = append(holding, events.Survivor{PID: child.PID, Name: info.Name})
		}
	}
	return holding
}

func (o *orphanage) recheck(now time.Duration, inform informer) {
	if now-o.lastCheck < orphansRecheckEvery {
		return
	}
	o.lastCheck = now
	for i := range o.families {
		f := &o.families[i]
		if holding := f.stillHolding(); !slices.Equal(holding, f.survivors) {
			f.survivors = holding
			inform(f.parent, &events.Survivors{Children: holding})
		}
	}
	o.families = slices.DeleteFunc(o.families, func(f family) bool { return len(f.survivors) == 0 })
}
