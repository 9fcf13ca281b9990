package loader

import (
	"fmt"
	"os"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/source"
)

// processAt returns the running image of a PID.
func (t *tracker) processAt(pid int) *process {
	for _, p := range t.processes {
		if p.PID == pid && pid != os.Getpid() && t.isRunning(p) {
			return p
		}
	}
	return nil
}

func (t *tracker) deepen(pid int) error {
	p := t.processAt(pid)
	switch {
	case t.config.Deep:
		return nil
	case p == nil:
		return fmt.Errorf("process %d has ended, or has no runtime that can be probed", pid)
	case p.spared != nil:
		return fmt.Errorf("process %d is not probed: %s", pid, p.spared.detail)
	}
	p.deep = true
	t.wake(p)
	for _, u := range p.uses {
		if u.failure != nil {
			return fmt.Errorf("probe %s: %w", u.where.path, u.failure)
		}
	}
	return nil
}

// admit is that of source.Admitter.
func (t *tracker) admit(hold source.Hold) (admitted source.Process) {
	t.reconcileIfDue()
	p := t.processAt(hold.PID)
	if p == nil {
		return admitted
	}
	if !p.bypasses {
		p.admitted, p.doubts = true, nil
		t.trials = slices.DeleteFunc(t.trials, func(pending trial) bool { return pending.process == p })
		for _, u := range p.uses {
			u.inTime = true
		}
	}
	t.wake(p)
	if hold.ReturnAddress != 0 {
		t.probeReturnSite(p, hold.ReturnAddress)
	}
	if hold.Bypasses {
		p.bypasses, p.admitted = true, false
	}
	return p.Process
}
