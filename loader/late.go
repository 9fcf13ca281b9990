package loader

import (
	"math"
	"os"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
)

// No process has probes before it has mapped its runtime, so each is late unless we can
// prove that it had not begun to allocate when they came.

// trial asks whether a process may have allocated through a runtime before a time.
type trial struct {
	process *process
	use     *use
	since   uint64
	// evidence was taken just after that time.
	evidence evidence
}

// doubt is a reason to take a process for late.
type doubt struct {
	detail string
	list   bool
}

func (t *tracker) beginTrial(p *process, u *use) {
	if u.judged = true; p.admitted {
		return
	}
	pending := trial{process: p, use: u, since: math.MaxUint64}
	if own := u.attached[usualHooks]; own != nil {
		pending.since = own.since
	}
	pending.evidence = t.gather(p)
	if !p.parked && pending.evidence.mappings != nil {
		pending.since = min(pending.since, pending.evidence.takenAt)
	}
	t.trials = append(t.trials, pending)
	if len(t.trials) == 1 {
		t.holdTrialsSoon()
	}
}

// tryUntried is for an image that has ended while its links were still to come.
func (t *tracker) tryUntried(p *process) {
	for _, u := range p.uses {
		if u.Runtime && !u.judged && !u.inherited && !p.parked && p.spared == nil && t.needsProbes(p, u) {
			t.beginTrial(p, u)
		}
	}
}

// holdTrialsSoon waits for the news of the vendors' libraries that the evidence may show.
func (t *tracker) holdTrialsSoon() {
	go func() {
		heard := now()
		t.catchUp()
		t.tasks.post(func() {
			if t.holdTrialsBefore(heard); len(t.trials) > 0 {
				t.holdTrialsSoon()
			}
		})
	}()
}

func (t *tracker) holdTrialsBefore(heard uint64) {
	t.holdTrials(func(pending trial) bool { return pending.evidence.takenAt <= heard })
}

func (t *tracker) holdTrials(due func(trial) bool) {
	t.trials = slices.DeleteFunc(t.trials, func(pending trial) bool {
		if !due(pending) {
			return false
		}
		if p, u := pending.process, pending.use; pending.isCleared() {
			u.inTime = true
			p.cleared()
		} else {
			// Monitors load CUDA and hold nothing: where there is a driver, it names the holders.
			// Most forked children never call.
			_, noDriver := os.Stat(u.Device)
			list := (noDriver != nil || pending.evidence.mappings == nil) && !p.isIdleChild()
			t.doubt(p, doubt{"it may have used " + u.where.path + " before the probes were in place", list})
		}
		return true
	})
}

// isCleared reports whether the process provably had not allocated.
func (t trial) isCleared() bool {
	p, u := t.process, t.use
	dispatched := slices.ContainsFunc(p.uses, func(other *use) bool { return other.Dispatches&u.VendorOf != 0 })
	if dispatched || t.evidence.hadNotBegun(u) { // the dispatcher has a trial of its own
		return true
	}
	return u.Dispatches != 0 && !p.unreadFile && !slices.ContainsFunc(p.uses, func(vendor *use) bool {
		return vendor.VendorOf&u.Dispatches != 0 && vendor.mappedAt < t.since && !t.evidence.hadNotBegun(vendor)
	})
}

// doubt tells that a process is late. Of a launched one that waits until it has called,
// since it may yet ask to be admitted.
func (t *tracker) doubt(p *process, reason doubt) {
	p.doubted = true
	if !p.admitted && !slices.Contains(p.doubts, reason) && len(p.doubts) < maxUses {
		p.doubts = append(p.doubts, reason)
	}
	if !t.mayBeHeld() || p.called {
		t.voiceDoubts(p)
	}
}

func (t *tracker) voiceDoubts(p *process) {
	for _, reason := range p.doubts {
		t.tell.gap(p.Process, events.Gap{Kind: events.GapLateAttach, Detail: reason.detail}, reason.list)
	}
	p.doubts = nil
}

func (t *tracker) voiceDoubtsOfUnheld() {
	for _, p := range t.processes {
		if !p.waitsForUs() {
			t.voiceDoubts(p)
		}
	}
}
