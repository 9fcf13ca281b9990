package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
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
)

// discoverer decides which files get probes for which processes, and says who was
// probed too late. All its methods but post, do, hear and stop run on its goroutine.
type discoverer struct {
	config    source.Config
	kernel    *kernel
	examiner  *examiner
	notes     notes
	handler   source.Handler
	hazardous bool

	mutex    sync.Mutex
	tasks    []func()
	doorbell chan struct{}
	stopping chan struct{}
	stopped  chan struct{}
	done     chan struct{}

	runtimes map[inode]*runtimeFile
	writes   *writeWatcher
	// followed are the watched processes, by PID, when not all are watched.
	followed map[int]*followed
	deepened map[int]bool
	// borrowers are the serials of processes that use a library in a container.
	borrowers map[uint32]bool
	// widened says that new libraries are probed in every process, while the probes
	// report only the followed ones.
	widened  bool
	finished bool

	rescanWanted atomic.Bool
	lastScan     scan
	lastScanAt   uint64
	scanTook     time.Duration
	releaseTimer *time.Timer
	lastEviction uint64
	lastRecheck  uint64
}

func newDiscoverer(config source.Config, k *kernel, hazardous bool, notes notes, handler source.Handler) (*discoverer, error) {
	d := &discoverer{
		config: config, kernel: k, notes: notes, handler: handler, hazardous: hazardous,
		examiner: &examiner{
			kernel: k, inspector: library.NewInspector(config.Table), holding: config.Held,
			verdicts: map[probes.BpfFileKey]*verdict{}, accounts: map[uint32]*account{},
		},
		doorbell: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{}), done: make(chan struct{}),
		runtimes: map[inode]*runtimeFile{}, followed: map[int]*followed{}, deepened: map[int]bool{}, borrowers: map[uint32]bool{},
	}
	d.examiner.retry, d.examiner.rationed = func() { d.rescanWanted.Store(true) }, d.machineWide()
	var err error
	d.writes, err = watchWrites(func(watchID int) { d.post(func() { d.overwritten(watchID) }) })
	return d, err
}

func (d *discoverer) machineWide() bool { return len(d.config.PIDs) == 0 }

// watches leaves out our own process, into which NVML loads CUDA.
func (d *discoverer) watches(pid int) bool {
	return pid != os.Getpid() && (d.machineWide() || d.followed[pid] != nil)
}

func (d *discoverer) run() {
	defer close(d.stopped)
	chores := time.NewTicker(choresEvery)
	defer chores.Stop()
	for {
		select {
		case <-d.stopping:
			d.releaseAll()
			return
		case <-chores.C:
			d.doChores()
		case <-d.doorbell:
			d.mutex.Lock()
			tasks := d.tasks
			d.tasks = nil
			d.mutex.Unlock()
			for i := 0; i < len(tasks) && !isClosed(d.stopping); i++ {
				tasks[i]()
			}
		}
	}
}

func (d *discoverer) post(task func()) {
	d.mutex.Lock()
	d.tasks = append(d.tasks, task)
	d.mutex.Unlock()
	select {
	case d.doorbell <- struct{}{}:
	default:
	}
}

// do runs a task after those that wait, and waits for it.
func (d *discoverer) do(task func()) {
	done := make(chan struct{})
	d.post(func() {
		task()
		close(done)
	})
	select {
	case <-done:
	case <-d.stopped:
	}
}

func (d *discoverer) stop() {
	close(d.stopping)
	<-d.stopped
}

// hear takes a record that is not a call.
func (d *discoverer) hear(record []byte) {
	switch typeOf(record) {
	case probes.BpfRecordTypeRECORD_MAPPING:
		d.mutex.Lock()
		flooded := len(d.tasks) >= maxWaitingTasks
		d.mutex.Unlock()
		if flooded {
			d.rescanWanted.Store(true)
			return
		}
		d.post(func() { d.mapped(view[probes.BpfMappingRecord](record)) })
	case probes.BpfRecordTypeRECORD_PROCESS:
		announced := view[probes.BpfProcessRecord](record)
		process := processOf(announced.Head.Serial, announced.Ids)
		if has(&announced.Head, probes.BpfRecordFlagFIRST_CALL) {
			d.handler.Glimpse(process)
		}
		if !d.machineWide() {
			d.post(func() { d.voiceDoubts(process) })
		}
	default:
		d.post(func() { d.lifecycle(view[probes.BpfLifecycleRecord](record)) })
	}
}

// begin probes what is installed and what is in use.
func (d *discoverer) begin() error {
	if err := d.followTargets(); err != nil {
		return err
	}
	d.announceLibraries()
	if d.config.Held {
		return nil
	}
	// Our own children are not held, and must find their probes in place.
	d.widened = !d.hazardous && (d.config.Launched || d.followed[os.Getpid()] != nil)
	d.probeInstalled()
	return d.reconcile()
}

// probeInstalled attaches to the runtimes in the linker's cache before anyone maps them.
func (d *discoverer) probeInstalled() {
	pids := d.config.PIDs
	switch {
	case d.machineWide() || d.widened:
		pids = []int{0}
	case !d.kernel.multi:
		return // hundreds of links for each process, of which most would never fire
	}
	for _, path := range library.Installed() {
		runtime, _, _ := d.adopt(0, func() (*openFile, error) { return d.kernel.openOwn(path) })
		if runtime == nil {
			continue
		}
		runtime.installed = true
		for _, pid := range pids {
			// A process that needs the library hears of any failure when it maps it.
			_, _ = d.cover(runtime, pid, false)
		}
	}
}

// mapped handles the news that a process has mapped code from a file.
func (d *discoverer) mapped(record *probes.BpfMappingRecord) {
	process := processOf(record.Head.Serial, record.Ids)
	if process.PID == os.Getpid() {
		return
	}
	path := pathOf(record)
	runtime, found, err := d.runtimeFor(record.File, record.Ids.Uid, func() (*openFile, error) {
		return d.kernel.openReported(process.PID, path, record.File)
	})
	if found == nil && library.NamedLikeRuntime(filepath.Base(path)) {
		d.unprobed(process, path, err)
	}
	if found == nil || !d.noteContents(process, found, runtime, err) {
		return
	}
	held := has(&record.Head, probes.BpfRecordFlagHELD)
	covering, err := d.cover(runtime, process.PID, held)
	if err != nil {
		d.unprobed(process, runtime.path, err)
		return
	}
	if covering == nil {
		return
	}
	if held {
		d.handler.Look(process)
	} else {
		d.handler.Glimpse(process)
	}
	if !held && record.Head.Time < covering.since {
		d.judge(process, runtime, covering.since)
	}
	d.notes.judged(process.Serial)
	if covering.unjudged && runtime.attachments[scope{}] == covering {
		_ = d.reconcile()
	}
	covering.unjudged = false
}

// noteContents records what a mapped file means for a process, and reports whether
// it is a runtime to be probed. err says why a runtime was not adopted.
func (d *discoverer) noteContents(process source.Process, found *verdict, runtime *runtimeFile, err error) bool {
	for _, name := range found.Unhooked {
		d.notes.gap(process, events.GapUnhookedAPI, name+" allocations are not traced ("+found.path+")", false)
	}
	follow := d.followed[process.PID]
	if follow != nil && found.Debugger {
		follow.debugger = true
	}
	switch {
	case found.problem != nil:
		d.notes.gap(process, events.GapUnhookedAPI, fmt.Sprintf("%s was skipped: %v", found.path, found.problem), true)
	case len(found.Sites) > 0 && runtime == nil:
		d.unprobed(process, found.path, err)
	case runtime != nil && follow != nil:
		follow.uses[runtime] = true
	}
	if runtime != nil {
		runtime.lastUsed = now()
		if !runtime.ours {
			d.borrowers[process.Serial] = true
		}
	}
	return runtime != nil
}

// unprobed says that a process has a runtime without probes.
func (d *discoverer) unprobed(process source.Process, path string, err error) {
	switch {
	case errors.Is(err, errTooManyFiles) || errors.Is(err, errRationSpent):
		d.notes.gap(process, events.GapTableFull, fmt.Sprintf("%s is not probed: %v", path, err), true)
	case process.PID == 0:
		d.notes.gap(process, events.GapLateAttach, path+" is out of reach from this PID namespace: start the container with --pid=host", true)
	case errors.Is(err, fs.ErrNotExist) || isGone(process.PID):
		d.notes.gap(process, events.GapLateAttach, "it was done with "+path+" before probes could be placed there", true)
	default:
		d.notes.gap(process, events.GapUnhookedAPI, fmt.Sprintf("%s is not probed: %v", path, err), true)
	}
}

func (d *discoverer) retire(serial uint32) {
	d.notes.retire(serial)
	if d.borrowers[serial] {
		delete(d.borrowers, serial)
		d.releaseSoon()
	}
}
