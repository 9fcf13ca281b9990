package remote

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

// chosenView narrows the server's stream to some processes, and tells when they are all gone.
type chosenView struct {
	*selection.Filter
	// running has those of the PIDs that were running at the start.
	running map[int]time.Time
}

// newChosenView also narrows the server's state. A PID that is not running means whichever
// processes the server remembers under it.
func newChosenView(pids []int, state []events.Event) (*chosenView, []events.Event, error) {
	v := &chosenView{running: map[int]time.Time{}}
	for _, pid := range pids {
		if info, err := procs.Describe(pid); err == nil {
			v.running[pid] = info.Started
		}
	}
	v.Filter = selection.Of(selection.Choice{PIDs: pids, Started: v.running})
	state, err := v.Apply(state)
	if err != nil {
		return nil, nil, fmt.Errorf("read the server's state: %w", err)
	}
	for _, pid := range pids {
		if _, runs := v.running[pid]; !runs && !v.Found(pid) {
			return nil, nil, fmt.Errorf("-p %d: the server remembers no such process, and none is running", pid)
		}
	}
	return v, state, nil
}

// endsWith looks at /proc only at a tick of the clock.
func (v *chosenView) endsWith(batch []events.Event) bool {
	isTick := func(e events.Event) bool { return e.Op == events.OpInfo && e.Detail == nil && e.Process == 0 }
	if !slices.ContainsFunc(batch, isTick) || v.AnyAlive() {
		return false
	}
	for pid, started := range v.running {
		if info, err := procs.Describe(pid); err == nil && !info.Zombie && procs.SameStart(info.Started, started) {
			return false
		}
	}
	return true
}
