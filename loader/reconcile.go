package loader

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
)

// scanSince returns a scan that began no earlier than a time. If scanning fails it
// is empty, and no figure is vouched for.
func (d *discoverer) scanSince(earliest uint64) scan {
	if d.lastScan == nil || d.lastScanAt < earliest {
		_ = d.rescan()
	}
	return d.lastScan
}

func (d *discoverer) rescan() (err error) {
	d.lastScanAt = now()
	defer func() { d.scanTook = time.Duration(now() - d.lastScanAt) }()
	if d.lastScan, err = d.kernel.scan(); err != nil {
		d.notes.gap(source.Process{}, events.GapLateAttach, err.Error(), false)
	}
	return err
}

func (d *discoverer) reconcileIfDue() {
	if d.rescanWanted.Swap(false) {
		_ = d.reconcile()
	}
}

// reconcile probes every runtime that a watched process has mapped, and judges the
// processes that had one before its probes came.
func (d *discoverer) reconcile() error {
	// A process may map a file between a scan and the attachment that it leads to.
	for range 3 {
		if err := d.rescan(); err != nil {
			return err
		}
		d.followStrays()
		attachments := d.kernel.lastAttachment
		d.eachRuntimeInUse(func(process source.Process, runtime *runtimeFile) {
			if _, err := d.cover(runtime, process.PID, false); err != nil {
				d.unprobed(process, runtime.path, err)
			}
		})
		if attachments == d.kernel.lastAttachment {
			break
		}
	}
	scanned := d.lastScan
	d.eachRuntimeInUse(func(process source.Process, runtime *runtimeFile) {
		covering := runtime.attachments[d.scopeFor(runtime, process.PID)]
		if covering != nil && covering.unjudged && scanned[process.PID].ids.StartTime < covering.since {
			d.judge(process, runtime, covering.since)
			d.notes.judged(process.Serial)
			d.handler.Glimpse(process)
		}
	})
	for _, runtime := range d.runtimes {
		for _, attached := range runtime.attachments {
			attached.unjudged = false
		}
	}
	return nil
}

// sighting is a file that matters, as a scan found it in a process.
type sighting struct {
	process *scannedProcess
	mapped  scannedFile
	found   *verdict
	runtime *runtimeFile
	err     error // why it has no runtime, if it should have
}

// eachSighting visits the files that matter in the watched processes of a scan.
func (d *discoverer) eachSighting(scanned scan, visit func(sighting)) {
	for _, pid := range slices.Sorted(maps.Keys(scanned)) {
		if !d.watches(pid) {
			continue
		}
		for _, mapped := range scanned[pid].files {
			if runtime, found, err := d.runtimeOfScanned(scanned[pid], mapped); found.matters() {
				visit(sighting{scanned[pid], mapped, found, runtime, err})
			}
		}
	}
}

// eachRuntimeInUse visits the runtimes of the watched processes in the last scan.
func (d *discoverer) eachRuntimeInUse(visit func(source.Process, *runtimeFile)) {
	d.eachSighting(d.lastScan, func(seen sighting) {
		if process, ok := d.kernel.enlistScanned(seen.process); ok && d.noteContents(process, seen.found, seen.runtime, seen.err) {
			visit(process, seen.runtime)
		}
	})
}

func (d *discoverer) runtimeOfScanned(process *scannedProcess, mapped scannedFile) (*runtimeFile, *verdict, error) {
	runtime, found, err := d.runtimeFor(mapped.key, process.ids.Uid, func() (*openFile, error) {
		file, err := d.kernel.openScanned(mapped)
		if err != nil {
			return nil, err
		}
		if found, _ := d.examiner.judge(file); found != nil && len(found.Sites) > 0 {
			file = d.kernel.preferOwn(file, mapped.thread)
		}
		return file, nil
	})
	// Root cannot read another user's FUSE mount, or some of NFS. The name is all that we have.
	if found == nil && !errors.Is(err, fs.ErrNotExist) {
		if path := mapped.path(); library.NamedLikeRuntime(filepath.Base(path)) {
			found = &verdict{path: path, problem: err}
		}
	}
	return runtime, found, err
}

// enlistAll gives serials to those of some processes that are alive.
func (d *discoverer) enlistAll(pids []int) map[int]source.Process {
	if len(pids) == 0 {
		return nil
	}
	asked, found := now(), map[int]source.Process{}
	listed := map[int]source.Process{}
	for key, state := range d.kernel.listedProcesses() {
		if key == uint64(state.Ids.HostPid) {
			listed[int(state.Ids.LocalPid)] = processOf(state.Serial, state.Ids)
		}
	}
	for _, pid := range pids {
		if pid <= 0 || pid == os.Getpid() {
			continue
		}
		process, ok := listed[pid]
		if _, err := os.Stat("/proc/" + strconv.Itoa(pid) + "/exe"); !ok && !errors.Is(err, fs.ErrNotExist) {
			if scanned := d.scanSince(asked)[pid]; scanned != nil {
				process, ok = d.kernel.enlistScanned(scanned)
			}
		}
		if ok {
			d.voiceDoubts(process)
			process.Bystander = !d.watches(pid)
			found[pid] = process
		}
	}
	return found
}
