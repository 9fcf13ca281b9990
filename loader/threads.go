package loader

import (
	"errors"
	"maps"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
)

// moveToThread hangs a process's probes on another thread, since theirs has exited.
func (t *tracker) moveToThread(p *process, thread int) {
	p.thread = thread
	for _, u := range p.uses {
		all := slices.DeleteFunc(slices.AppendSeq(slices.Clone(u.attached[:]), maps.Values(u.single)), func(a *attachment) bool {
			return a == nil || len(a.links) == 0
		})
		if len(all) == 0 {
			continue
		}
		// A multi-link goes on reporting from the breakpoints that are in place, if they are kept there.
		kept := t.kernel.multi && t.pin(p, u, all) == nil
		if !t.isRunning(p) { // all its threads are leaving
			return
		}
		if !kept || t.links.sweptSince(u, p.checkedAt) {
			t.tell.gap(p.Process, events.Gap{
				Kind: events.GapDetached, Detail: "its main thread exited, and its probes had to be placed again",
			}, false)
		}
		if !kept {
			t.forgetReturnSites(p)
			t.uncoverUse(p, u, false)
			t.detach(p, u, &u.attached[tripwires], false)
		}
	}
}

func (t *tracker) pin(p *process, u *use, all []*attachment) error {
	file, err := t.reopen(p, u)
	if err != nil {
		return err
	}
	defer file.Close()
	for _, attached := range all {
		err = errors.Join(err, t.links.repin(file.File, attached, p.thread))
	}
	return err
}
