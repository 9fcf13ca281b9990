package loader

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

func (t *tracker) reconcileIfDue() {
	if t.rescanWanted.Swap(false) {
		if err := t.reconcile(); err != nil {
			t.tell.gap(source.Process{}, events.Gap{Kind: events.GapLateAttach, Detail: err.Error()}, false)
		}
	}
}

// reconcile scans for the libraries whose mappings we did not hear of.
func (t *tracker) reconcile() error {
	// The forks of a process are reported only once it is listed, and it may fork before that.
	for round, again := 0, true; again && round < 3; round++ {
		scannedAt := now()
		scanned, err := t.kernel.scan()
		if err != nil {
			return err
		}
		t.followStrays(scanned, scannedAt)
		again = false
		for _, pid := range slices.Sorted(maps.Keys(scanned)) {
			if t.watches(pid) && pid != 0 {
				again = t.adopt(scanned[pid]) || again
			}
		}
	}
	return nil
}

// adopt takes up the libraries that a scan found in a process. It reports whether any was new.
func (t *tracker) adopt(scanned *scannedProcess) (added bool) {
	var p *process
	unread := false
	for _, mapped := range scanned.files {
		where := location{key: mapped.key, start: mapped.start, end: mapped.end}
		found, err := t.verdictOn(scanned.ids, where)
		if found == irrelevant || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if where.path = mapped.path(); where.path == "" && found != nil { // the process has gone
			where.path = found.path
		}
		if unread = unread || found == nil; found == nil && !t.config.Table.NamedLikeRuntime(filepath.Base(where.path)) {
			continue
		}
		listed, ok := t.kernel.enlistScanned(scanned)
		if !ok {
			break
		}
		if p = t.processes[listed.Serial]; p == nil {
			if p = t.processOf(listed.Serial, scanned.ids); scanned.ids.Forked != 0 {
				p.idleSince = now()
			}
		}
		if found == nil {
			t.unreadable(p, where.path, err)
		} else if t.addUse(p, found, where) != nil {
			added = true
		}
	}
	if p != nil {
		p.unreadFile = p.unreadFile || unread
		t.cover(p)
	}
	return added
}

// enlistAll gives serials to those of some processes that are alive.
func (t *tracker) enlistAll(pids []int) map[int]source.Process {
	if len(pids) == 0 {
		return nil
	}
	found, listed := map[int]source.Process{}, map[int]source.Process{}
	for key, state := range t.kernel.listedProcesses() {
		if key == uint64(state.Ids.HostPid) {
			listed[int(state.Ids.LocalPid)] = processOf(state.Serial, state.Ids)
		}
	}
	scanOnce := sync.OnceValues(t.kernel.scan)
	for _, pid := range pids {
		if pid <= 0 || pid == os.Getpid() {
			continue
		}
		process, ok := listed[pid]
		if _, err := os.Stat("/proc/" + strconv.Itoa(pid) + "/exe"); !ok && !errors.Is(err, fs.ErrNotExist) {
			if scanned, _ := scanOnce(); scanned[pid] != nil {
				process, ok = t.kernel.enlistScanned(scanned[pid])
			}
		}
		if ok {
			process.Bystander = !t.watches(pid)
			found[pid] = process
		}
	}
	return found
}
