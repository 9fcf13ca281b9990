package loader

import (
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

const auditEvery = 2 * time.Second

// auditor looks in the table of processes for what the ring could not carry:
// losses, and ends.
type auditor struct {
	kernel  *kernel
	tell    messenger
	tracker *tracker

	lastAudit              uint64
	lost, unlisted, missed uint64
}

type finding struct {
	state probes.BpfProcessState
	ended bool
}

// inspect must come before a reading of the ring, and report after it, so that an
// end follows its process's last call.
func (a *auditor) inspect(at uint64, force bool) (findings []finding) {
	lost := atomic.LoadUint64(&a.kernel.shared.Lost)
	if !force && lost == a.lost && at-a.lastAudit < uint64(auditEvery) {
		return nil
	}
	if missed := a.kernel.missedRuns(); lost != a.lost || missed != a.missed {
		// A library may have been mapped unseen.
		a.missed = missed
		a.tracker.rescanWanted.Store(true)
	}
	a.lost, a.lastAudit = lost, at
	if unlisted := atomic.LoadUint64(&a.kernel.shared.Unlisted); unlisted != a.unlisted {
		a.unlisted = unlisted
		gap := events.Gap{Kind: events.GapTableFull, Detail: "the kernel had no room to track another process"}
		a.tell.gap(source.Process{}, gap, false)
	}
	for key, state := range a.kernel.listedProcesses() {
		ended := key >= uint64(probes.BpfProcessKeyENDED_KEY) || isGone(int(state.Ids.LocalPid))
		// If the probe deleted it first, the end is in the ring.
		if ended = ended && a.kernel.Processes.Delete(key) == nil; ended || state.Losses.Count > 0 {
			findings = append(findings, finding{state, ended})
		}
	}
	return findings
}

func (a *auditor) report(findings []finding) {
	for _, found := range findings {
		serial := found.state.Serial
		a.tell.losses(processOf(serial, found.state.Ids), found.state.Losses)
		if found.ended {
			a.tell.end(serial)
			a.tracker.tasks.post(func() { a.tracker.retire(serial, true) })
		}
	}
}

func isGone(pid int) bool { return pid != 0 && errors.Is(unix.Kill(pid, 0), unix.ESRCH) }
