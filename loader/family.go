package loader

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source/hazard"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// family is the watched processes, by PID, when not all are watched.
type family struct {
	roots   []int
	members map[int]*member
	// done is closed when none is left.
	done     chan struct{}
	finished bool
}

type member struct {
	ids      probes.BpfProcessIds
	executed bool
	// missing says that it was not there at the last look.
	missing bool
}

func newFamily(roots []int) *family {
	return &family{roots: roots, members: map[int]*member{}, done: make(chan struct{})}
}

func (f *family) has(pid int) bool { return f.members[pid] != nil }

func (f *family) add(ids probes.BpfProcessIds) {
	if len(f.roots) > 0 {
		f.members[int(ids.LocalPid)] = &member{ids: ids}
	}
}

func (f *family) executed(pid int) {
	if m := f.members[pid]; m != nil {
		m.executed = true
	}
}

// isCommand reports whether a process is the first root, and has started another program since we began.
func (f *family) isCommand(pid int) bool {
	return f.has(pid) && pid == f.roots[0] && f.members[pid].executed
}

// vanished makes up for exits that were missed. By the second look their records, if any,
// have had time to arrive.
func (f *family) vanished() (pids []int) {
	for pid, m := range f.members {
		if gone := isGone(pid); gone && m.missing {
			pids = append(pids, pid)
		} else {
			m.missing = gone
		}
	}
	return pids
}

func (t *tracker) followTargets() error {
	if t.machineWide() {
		return nil
	}
	scanned, err := t.kernel.scan()
	if err != nil {
		return err
	}
	for _, pid := range t.config.PIDs {
		switch {
		case isGone(pid):
			return fmt.Errorf("there is no process with PID %d: `ps -e` lists them", pid)
		case scanned[pid] == nil:
			return fmt.Errorf("%d is a thread, has exited, or hides its memory from us: give the PID of a running program", pid)
		case t.screen.hazardous && hazard.Confined(pid):
			return fmt.Errorf("process %d is confined by seccomp, and %s: update the kernel", pid, hazard.Explanation)
		}
		if err := t.follow(scanned[pid].ids); err != nil {
			return err
		}
	}
	return t.followDescendants(scanned)
}

// followDescendants goes on until it finds no more, since each may fork before it is followed.
func (t *tracker) followDescendants(scanned scan) (err error) {
	const maxRounds = 4
	for round := 0; round < maxRounds && !t.config.Launched; round++ {
		var missing []int
		for _, root := range t.config.PIDs {
			if root != os.Getpid() {
				missing = append(missing, procs.Descendants(root)...)
			}
		}
		missing = slices.DeleteFunc(missing, func(pid int) bool { return t.family.has(pid) || pid == os.Getpid() })
		if round > 0 && len(missing) > 0 {
			if scanned, err = t.kernel.scan(); err != nil {
				return err
			}
		}
		for _, pid := range missing {
			if scanned[pid] != nil && !isGone(pid) {
				err = errors.Join(err, t.follow(scanned[pid].ids))
			}
		}
		if err != nil || len(missing) == 0 {
			break
		}
	}
	return err
}

func (t *tracker) follow(ids probes.BpfProcessIds) error {
	if err := t.kernel.Targets.Put(ids.HostPid, uint8(1)); err != nil {
		return fmt.Errorf("follow process %d: %w", ids.LocalPid, err)
	}
	t.family.add(ids)
	return nil
}

// followStrays takes up the children whose forks did not fit in the ring.
func (t *tracker) followStrays(scanned scan, scannedAt uint64) {
	var present uint8
	for pid, process := range scanned {
		switch {
		case t.machineWide() || t.family.has(pid) || t.kernel.Targets.Lookup(process.ids.HostPid, &present) != nil:
		case process.ids.StartTime+uint64(choresEvery) < scannedAt:
			t.family.add(process.ids)
		default: // its fork may just be on its way
			t.rescanWanted.Store(true)
		}
	}
}

func (t *tracker) leave(pid int) {
	f := t.family
	if m := f.members[pid]; m != nil && m.missing {
		_ = t.kernel.Targets.Delete(m.ids.HostPid)
	}
	delete(f.members, pid)
	var next uint32
	if !t.machineWide() && !f.finished && len(f.members) == 0 && errors.Is(t.kernel.Targets.NextKey(nil, &next), ebpf.ErrKeyNotExist) {
		f.finished = true
		t.tell.queue.post(func() { close(f.done) })
	}
}

// tellStragglers lists the descendants that outlive a launched command. What they do next is not seen.
func (t *tracker) tellStragglers() {
	if !t.config.Launched || t.family.has(t.config.PIDs[0]) {
		return
	}
	for pid, m := range t.family.members {
		if _, err := t.screen.look(pid); err != nil {
			continue
		}
		if process, ok := t.kernel.enlist(m.ids); ok {
			t.tell.gap(process, events.Gap{
				Kind: events.GapNotFollowed, Detail: "it still ran when the command ended", Remedy: "Make the command wait for it.",
			}, true)
		}
	}
}
