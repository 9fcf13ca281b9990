package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

const (
	// maxWaitingTasks bounds the mappings that wait to be looked at. A scan finds
	// the libraries of those that are dropped.
	maxWaitingTasks = 16384
	choresEvery     = time.Second
	// maxNamedLibraries bounds the list of paths that the stream carries.
	maxNamedLibraries = 512
)

// tracker follows which processes run which libraries, and has them probed. All its
// methods but hear run on the goroutine of its tasks.
type tracker struct {
	config  source.Config
	kernel  *kernel
	tasks   *taskQueue
	tell    messenger
	handler source.Handler
	// catchUp returns once all that the probes have written has been heard.
	catchUp func()

	catalog *catalog
	rations rations
	links   *linkKeeper
	family  *family
	screen  screen

	processes map[uint32]*process // by serial
	// trials wait for the news that was on its way when their evidence was taken.
	trials []trial
	named  []string
	// takenOnTrust is the first runtime that noteTrust found.
	takenOnTrust string

	rescanWanted atomic.Bool
}

func (t *tracker) machineWide() bool { return len(t.config.PIDs) == 0 }

// mayBeHeld reports whether the processes are ours, so that an agent in them waits for us.
func (t *tracker) mayBeHeld() bool {
	return t.config.Launched || slices.Contains(t.config.PIDs, os.Getpid())
}

// watches leaves out our own process, into which NVML loads CUDA.
func (t *tracker) watches(pid int) bool {
	return pid != os.Getpid() && (t.machineWide() || t.family.has(pid))
}

func (t *tracker) processOf(serial uint32, ids probes.BpfProcessIds) *process {
	p := t.processes[serial]
	if p == nil {
		p = &process{Process: processOf(serial, ids), ids: ids, thread: int(ids.LocalPid)}
		t.processes[serial] = p
	}
	return p
}

// hear takes a record, on the drainer's goroutine.
func (t *tracker) hear(record []byte) {
	head := view[probes.BpfRecordHead](record)
	known := func(task func(*process)) {
		t.tasks.post(func() {
			if p := t.processes[head.Serial]; p != nil {
				task(p)
			}
		})
	}
	switch typeOf(record) {
	case probes.BpfRecordTypeRECORD_MAPPING:
		if t.tasks.waiting() >= maxWaitingTasks {
			t.rescanWanted.Store(true)
			return
		}
		mapping, post := view[probes.BpfMappingRecord](record), t.tasks.post
		// A runtime must not wait while other new files are read. But a child's news follows that of its fork.
		if t.machineWide() && mapping.Ids.Forked == 0 && t.config.Table.NamedLikeRuntime(filepath.Base(pathOf(mapping))) {
			post = t.tasks.postUrgent
		}
		post(func() { t.mapped(mapping) })
	case probes.BpfRecordTypeRECORD_PROCESS:
		if has(head, probes.BpfRecordFlagFIRST_CALL) {
			t.handler.Glimpse(processOf(head.Serial, view[probes.BpfProcessRecord](record).Ids))
			known(func(p *process) { t.firstCall(p, head.Time) })
		}
	case probes.BpfRecordTypeRECORD_CALL:
		if t.tasks.waiting() < maxWaitingTasks {
			known(func(p *process) { t.called(p, record) })
		}
	case probes.BpfRecordTypeRECORD_RETURN_SITE:
		known(func(p *process) { t.probeReturnSite(p, view[probes.BpfNoticeRecord](record).Address) })
	case probes.BpfRecordTypeRECORD_BUSY_RETURN_SITE:
		known(func(p *process) { t.abandonReturnSite(p, view[probes.BpfNoticeRecord](record).Address) })
	case probes.BpfRecordTypeRECORD_UNSEEN_CALL:
		known(func(p *process) { t.unseenCall(p, head.Time) })
	case probes.BpfRecordTypeRECORD_PTRACED, probes.BpfRecordTypeRECORD_LEADER_EXIT:
		known(t.recheck)
	case probes.BpfRecordTypeRECORD_FORK:
		t.tasks.post(func() { t.forked(view[probes.BpfLifecycleRecord](record)) })
	default:
		t.tasks.post(func() { t.ended(view[probes.BpfLifecycleRecord](record)) })
	}
}

// begin reads what is installed, so that its first user need not wait for that, and
// probes what is in use.
func (t *tracker) begin() error {
	for _, file := range t.installed() {
		t.nameLibrary(file.verdict)
		file.Close()
	}
	t.tell.libraries(slices.Sorted(slices.Values(t.named)))
	if err := t.followTargets(); err != nil {
		return err
	}
	return t.reconcile()
}

// installed opens the runtimes in the linker's cache.
func (t *tracker) installed() (files []examined) {
	for _, path := range library.Installed(t.config.Table) {
		if file, err := t.catalog.examine(0, func() (*openFile, error) { return t.kernel.openInRoot(os.Getpid(), path) }); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// nameLibrary adds to the list of libraries, and reports whether that has changed.
func (t *tracker) nameLibrary(found *verdict) bool {
	isPublic := func(site library.Site) bool { return !isPrivate(t.config, site) }
	if !found.Counted || !slices.ContainsFunc(found.Sites, isPublic) || slices.Contains(t.named, found.path) {
		return false
	}
	t.named = append(t.named[max(0, len(t.named)+1-maxNamedLibraries):], found.path)
	return true
}

func (t *tracker) chores() {
	t.reconcileIfDue()
	for _, pid := range t.family.vanished() {
		t.leave(pid)
	}
	for _, p := range t.processes {
		t.recheck(p)
	}
	t.parkIdle()
	t.voiceDoubtsOfUnheld()
}

// verdictOn opens a file only if it is not known. A file that cannot be read gives nil,
// unless it is named like a runtime.
func (t *tracker) verdictOn(ids probes.BpfProcessIds, where location) (*verdict, error) {
	if found := t.catalog.known(where.key); found != nil {
		return found, nil
	}
	var found *verdict
	err := t.rations.spend(ids.Uid, func() error {
		file, err := t.catalog.examine(ids.Uid, func() (*openFile, error) { return t.kernel.open(int(ids.LocalPid), where) })
		if err == nil {
			found = file.verdict
			file.Close()
		}
		return err
	})
	if mayPass(err) {
		t.rescanWanted.Store(true)
	}
	return found, err
}

// mapped handles the news that a process has mapped code from a file.
func (t *tracker) mapped(record *probes.BpfMappingRecord) {
	if int(record.Ids.LocalPid) == os.Getpid() {
		return
	}
	where := location{key: record.File, path: pathOf(record)}
	found, err := t.verdictOn(record.Ids, where)
	if found == irrelevant {
		return
	}
	p := t.processOf(record.Head.Serial, record.Ids)
	if found == nil {
		t.unreadable(p, where.path, err)
	} else if u := t.addUse(p, found, where); u != nil {
		u.mappedAt = record.Head.Time
		t.cover(p)
	}
}

// unreadable is for a file that root cannot read, as on a user's FUSE mount. Its name is all that we have.
func (t *tracker) unreadable(p *process, path string, err error) {
	if library.NamedLikeAgent(path) && t.mayBeHeld() { // the job's first process has been quick to exit
		p.hasAgent = true
		return
	}
	p.unreadFile = true
	if t.config.Table.NamedLikeRuntime(filepath.Base(path)) {
		t.unprobed(p, path, err)
	}
}

// addUse returns nil if the process has that file already, or it needs no more thought.
func (t *tracker) addUse(p *process, found *verdict, where location) *use {
	switch {
	case found.Agent:
		p.hasAgent = t.mayBeHeld()
		return nil
	case found.emulator:
		t.kernel.mark(p.Serial, probes.BpfMarkEMULATES)
		return nil
	}
	if old := p.useOf(inodeOf(found.real)); old != nil {
		// A chmod or a new link changes an inode's version, but not its code.
		if slices.Equal(old.Sites, found.Sites) {
			return nil
		}
		t.overwritten(inodeOf(found.real))
	}
	if len(p.uses) >= maxUses {
		t.unprobed(p, where.path, errTooManyFiles)
		return nil
	}
	u := &use{verdict: found, where: where}
	for slices.ContainsFunc(p.uses, func(other *use) bool { return other.number == u.number }) {
		u.number++
	}
	p.uses = append(p.uses, u)
	return u
}

// unprobed says that a process has a runtime without probes.
func (t *tracker) unprobed(p *process, path string, err error) {
	gap := events.Gap{Kind: events.GapUnhookedAPI, Detail: fmt.Sprintf("%s is not probed: %v", path, err)}
	switch {
	case errors.Is(err, errTooManyFiles) || errors.Is(err, errTooManyLinks) || errors.Is(err, errRationSpent):
		gap.Kind = events.GapTableFull
	case p.PID == 0:
		gap = events.Gap{
			Kind: events.GapLateAttach, Detail: path + " is out of reach from this PID namespace",
			Remedy: "Start gpumemtop's container with --pid=host.",
		}
	case errors.Is(err, fs.ErrNotExist) || !t.isRunning(p):
		t.doubt(p, doubt{"it was done with " + path + " before probes could be placed there", true})
		return
	}
	t.tell.gap(p.Process, gap, true)
}

// isRunning reports whether the process still runs this image.
func (t *tracker) isRunning(p *process) bool {
	state := t.kernel.stateOf(p.ids.HostPid)
	return state.Serial == p.Serial && probes.BpfRecordFlag(state.Flags)&probes.BpfRecordFlagENDING == 0
}

func (t *tracker) ended(record *probes.BpfLifecycleRecord) {
	exec := probes.BpfRecordType(record.Head.Type) == probes.BpfRecordTypeRECORD_EXEC
	if record.Head.Serial != 0 {
		t.retire(record.Head.Serial, exec)
	}
	if exec {
		t.family.executed(int(record.Ids.LocalPid))
	} else {
		t.leave(int(record.Ids.LocalPid))
	}
}

// retire is the last that is heard of an image. After an exec its links still hang on the
// process, where the next program may read the library as data.
func (t *tracker) retire(serial uint32, exec bool) {
	if p := t.processes[serial]; p != nil {
		t.tryUntried(p)
		t.holdTrials(func(pending trial) bool { return pending.process == p })
		if !p.waitsForUs() {
			t.voiceDoubts(p)
		}
		t.noteTrust(p)
		delete(t.processes, serial)
		t.kernel.unmark(serial)
		t.uncover(p, exec)
	}
	t.tell.retire(serial)
}

func (t *tracker) releaseAll() {
	for _, p := range t.processes {
		t.uncover(p, true)
	}
	t.links.writes.Close()
}
