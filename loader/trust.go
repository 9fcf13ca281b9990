package loader

import (
	"cmp"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

// A process with our library in it needs no proof that it had not called a runtime, since it would
// have asked to be admitted first. That holds only as long as every request reaches us.

// noteTrust remembers a runtime of the process for which there was neither a request nor a proof.
func (t *tracker) noteTrust(p *process) {
	for _, u := range p.uses {
		if p.waitsForUs() && p.spared == nil && u.Runtime && !u.inTime && t.needsProbes(p, u) {
			t.takenOnTrust = cmp.Or(t.takenOnTrust, u.where.path)
		}
	}
}

// distrust is that of source.Admitter.
func (t *tracker) distrust() {
	for _, p := range t.processes {
		t.noteTrust(p)
	}
	if t.takenOnTrust != "" {
		t.tell.gap(source.Process{}, events.Gap{
			Kind:   events.GapLateAttach,
			Detail: "a process could not reach gpumemtop to wait for its probes, and may have used " + t.takenOnTrust + " without them",
			Remedy: "Start gpumemtop inside its network namespace, and leave it a free descriptor.",
		}, true)
	}
}
