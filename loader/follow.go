package loader

import (
	"errors"
	"fmt"
	"maps"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/hazard"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// followed is a watched process, when not all are watched. It gets links of its
// own, so that unrelated processes take no traps.
type followed struct {
	ids  probes.BpfProcessIds
	uses map[*runtimeFile]bool
	// private says that it gets the hooks of Config.Private.
	private bool
	// leaderless says that its main thread has exited, which ends links of its own.
	leaderless bool
	debugger   bool
	// doubt, if set, is a gap that is told once the process has a serial.
	doubt string
	// missed says that it had ended before any probe came.
	missed bool
	gone   bool
}

func (d *discoverer) followTargets() error {
	if d.machineWide() {
		return nil
	}
	scanned := d.scanSince(now())
	for _, pid := range d.config.PIDs {
		if isGone(pid) {
			return fmt.Errorf("there is no process with PID %d: `ps -e` lists them", pid)
		}
		if scanned[pid] == nil {
			return fmt.Errorf("%d is a thread, has exited, or hides its memory from us: give the PID of a running program", pid)
		}
		if d.hazardous && hazard.Confined(pid) {
			return fmt.Errorf("process %d is confined by seccomp, and %s: update the kernel", pid, hazard.Explanation)
		}
		if err := d.kernel.Targets.Put(scanned[pid].ids.HostPid, uint8(1)); err != nil {
			return fmt.Errorf("follow process %d: %w", pid, err)
		}
		d.followed[pid] = &followed{ids: scanned[pid].ids, uses: map[*runtimeFile]bool{}, leaderless: scanned[pid].files[0].thread != pid}
	}
	return nil
}

// followStrays takes up the children whose forks did not fit in the ring.
func (d *discoverer) followStrays() {
	var present uint8
	for pid, process := range d.lastScan {
		// The fork of a younger one may just be on its way.
		old := process.ids.StartTime+uint64(choresEvery) < d.lastScanAt
		if !d.machineWide() && d.followed[pid] == nil && d.kernel.Targets.Lookup(process.ids.HostPid, &present) == nil {
			if !old {
				d.rescanWanted.Store(true)
				continue
			}
			d.followed[pid] = &followed{ids: process.ids, uses: map[*runtimeFile]bool{}}
		}
	}
}

// stopHolding makes up for the hold by probing installed libraries before they are mapped.
func (d *discoverer) stopHolding() {
	if d.widened {
		return
	}
	d.widened = !d.hazardous
	d.probeInstalled()
	_ = d.reconcile()
}

func (d *discoverer) lifecycle(record *probes.BpfLifecycleRecord) {
	pid := int(record.Ids.LocalPid)
	switch probes.BpfRecordType(record.Head.Type) {
	case probes.BpfRecordTypeRECORD_FORK:
		if !d.machineWide() {
			d.forked(record)
		}
		return
	case probes.BpfRecordTypeRECORD_LEADER_EXIT:
		d.leaderExited(pid)
		return
	case probes.BpfRecordTypeRECORD_EXEC:
		d.executed(pid)
	case probes.BpfRecordTypeRECORD_EXIT:
		d.exited(pid)
	}
	if record.Head.Serial != 0 {
		d.retire(record.Head.Serial)
	}
}

func (d *discoverer) forked(record *probes.BpfLifecycleRecord) {
	pid, held := int(record.Ids.LocalPid), has(&record.Head, probes.BpfRecordFlagHELD)
	child := &followed{ids: record.Ids, uses: map[*runtimeFile]bool{}}
	d.followed[pid] = child
	parent := d.followed[int(record.ParentPid)]
	if parent == nil {
		return
	}
	child.uses = maps.Clone(parent.uses)
	for runtime := range child.uses {
		covering, err := d.cover(runtime, pid, true)
		switch {
		case errors.Is(err, errConfined):
			child.doubt = err.Error()
		case err != nil || covering != nil && !held && covering.since > record.Head.Time:
			child.doubt, child.missed = "it was forked before its probes were in place", err != nil
		}
		d.clearFromChildren(runtime, int(record.ParentPid))
	}
}

// clearFromChildren removes the breakpoints of the private hooks, which a forked
// child inherits. The kernel sweeps them from other processes when a link closes.
func (d *discoverer) clearFromChildren(runtime *runtimeFile, parent int) {
	where := scope{parent, privateHooks}
	if old := runtime.attachments[where]; old != nil && d.kernel.multi {
		if fresh, err := d.kernel.attach(runtime.File, d.sitesOf(runtime, privateHooks), d.config.Table, parent); err == nil {
			d.kernel.detach(fresh)
		}
	}
}

// voiceDoubts tells a process's gap, now that it has a serial.
func (d *discoverer) voiceDoubts(process source.Process) {
	if follow := d.followed[process.PID]; follow != nil && follow.doubt != "" {
		d.notes.gap(process, events.GapLateAttach, follow.doubt, false)
		follow.doubt = ""
	}
}

// leaderExited moves a process from its own links to those of everyone.
func (d *discoverer) leaderExited(pid int) {
	follow := d.followed[pid]
	if follow == nil {
		return
	}
	follow.leaderless = true
	for runtime := range follow.uses {
		if runtime.attachments[scope{pid: pid}] == nil && runtime.attachments[scope{pid, privateHooks}] == nil {
			continue
		}
		// A multi-link goes on reporting from the breakpoints that are in place, and the
		// links of everyone keep the kernel from sweeping those.
		if _, err := d.cover(runtime, pid, true); err == nil && d.kernel.multi {
			continue
		}
		if process, ok := d.kernel.enlist(follow.ids); ok {
			d.notes.gap(process, events.GapLostEvents, "its main thread exited, and this kernel's probes ended with it", false)
		}
	}
}

func (d *discoverer) executed(pid int) {
	follow := d.followed[pid]
	if follow == nil || follow.leaderless {
		// After an exec from another thread, the old links belong to a dead one.
		d.forget(pid)
	}
	if follow != nil {
		*follow = followed{ids: follow.ids, uses: map[*runtimeFile]bool{}, private: d.config.Launched && pid == d.config.PIDs[0]}
	}
}

func (d *discoverer) exited(pid int) {
	if follow := d.followed[pid]; follow != nil && follow.missed && follow.doubt != "" {
		process := processOf(d.kernel.newSerial(), follow.ids)
		d.notes.gap(process, events.GapLateAttach, follow.doubt, true)
		d.notes.end(process.Serial)
		d.notes.retire(process.Serial)
	}
	d.forget(pid)
	delete(d.followed, pid)
	d.checkDone()
}

func (d *discoverer) forget(pid int) {
	if pid != 0 {
		delete(d.deepened, pid)
		d.detachProcess(pid)
	}
}

// checkFollowed makes up for exits that were missed, and takes the probes from a
// process that has confined itself, where they would kill it.
func (d *discoverer) checkFollowed() {
	for pid, follow := range d.followed {
		switch {
		case isGone(pid):
			_ = d.kernel.Targets.Delete(follow.ids.HostPid)
			// By the second look its records, if any, have had time to arrive.
			if follow.gone {
				d.exited(pid)
			}
			follow.gone = true
		case d.hazardous && hazard.Confined(pid):
			d.detachProcess(pid)
			if len(follow.uses) == 0 {
				continue
			}
			clear(follow.uses)
			if process, ok := d.kernel.enlist(follow.ids); ok {
				d.notes.gap(process, events.GapLostEvents, errConfined.Error(), true)
			}
		}
	}
}

func (d *discoverer) checkDone() {
	var next uint32
	if d.machineWide() || d.finished || len(d.followed) > 0 || !errors.Is(d.kernel.Targets.NextKey(nil, &next), ebpf.ErrKeyNotExist) {
		return
	}
	d.finished = true
	d.notes.queue.post(func() { close(d.done) })
}
