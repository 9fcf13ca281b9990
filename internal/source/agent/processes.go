package agent

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

const (
	// endsRest is how many times as long as a look at all processes took we wait before the next.
	endsRest    = 100
	maxChildren = 1024
)

// processes are those that have a serial and have not ended.
type processes struct {
	byPID map[int]*process
	// reporting are those that have a ring.
	reporting  []*process
	lastSerial uint32
	nextCheck  time.Time
	libraries  libraries
}

// process is one image of one process.
type process struct {
	source.Process
	image    image
	replaced bool // by an exec
	endedAt  uint64
	endTold  bool
	children map[int]bool

	memory     mapping
	ring       *ring
	damageTold bool
	// Each is 1 + a position in the ring; see peek and awaitWriter.
	deferredAt, stuckAt uint64
}

// image tells one use of a PID from the next, and one program from the one that it becomes.
type image struct {
	// Each is empty where we may not see it, and layout also once the first thread has ended.
	started, layout string
}

// readImage reports false for a process that has ended. No event tells an unprivileged observer of that.
func readImage(pid int) (found image, alive bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil { // we may just be out of descriptors, or hidepid hides it
		return image{}, unix.Kill(pid, 0) != unix.ESRCH
	}
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	field := func(number int) string { return string(fields[number-3]) } // as proc(5) counts them
	const state, threads, startTime, startCode, startStack = 3, 20, 22, 26, 28
	if len(fields) <= startStack || (field(state) == "Z" || field(state) == "X") && field(threads) <= "1" {
		return image{}, false
	}
	if found.started = field(startTime); field(startStack) != "0" {
		found.layout = field(startCode) + " " + field(startStack)
	}
	return found, true
}

func (i image) isProgramOf(other image) bool {
	fits := func(a, b string) bool { return a == b || a == "" || b == "" }
	return fits(i.started, other.started) && fits(i.layout, other.layout)
}

// findEnded runs between taking a round's time and reading up to it, so that what follows from a
// process's end is never passed on before that end. Reading /proc is dear, so between the regular
// looks it is done only for a process that has said goodbye, or whose PID is free.
func (o *observer) findEnded(lookAtAll bool) {
	began := time.Now()
	lookAtAll = lookAtAll || !began.Before(o.nextCheck)
	for _, p := range o.byPID {
		if !lookAtAll && p.leavingSince() == 0 && unix.Kill(p.PID, 0) != unix.ESRCH {
			continue
		}
		if current, alive := readImage(p.PID); !alive || !current.isProgramOf(p.image) {
			o.end(p, alive && current.started == p.image.started)
		}
	}
	if lookAtAll {
		o.nextCheck = began.Add(max(readEvery, endsRest*time.Since(began)))
	}
}

func (p *process) leavingSince() uint64 {
	if p.ring == nil {
		return 0
	}
	return longWord(&p.ring.header.leaving_since).Load()
}

// end is told once the last of the ring has been read. Its time is the latest at which the
// process is known to have lived.
func (o *observer) end(p *process, replaced bool) {
	delete(o.byPID, p.PID)
	p.replaced, p.endedAt = replaced, max(o.lastRound, min(p.leavingSince(), uint64(clock.Monotonic())))
	if p.ring != nil {
		p.ring.abandoned = true
		return
	}
	o.handler.End(p.Serial, p.endedAt, replaced)
	o.handler.Retire(p.Serial)
}

func (o *observer) retireEnded() {
	o.reporting = slices.DeleteFunc(o.reporting, func(p *process) bool {
		if p.endTold {
			o.handler.Retire(p.Serial)
			p.memory.unmap()
		}
		return p.endTold
	})
}

// endNow is for a process whose PID another image needs.
func (o *observer) endNow(p *process, replaced bool) {
	for o.end(p, replaced); p.ring != nil && !p.endTold; {
		o.round(false)
	}
}

// track returns nil for a process that has gone. One that is not to have a ring yet must have
// been replaced, though perhaps by the same program at the same addresses.
func (o *observer) track(pid int, ringless bool) *process {
	current, alive := readImage(pid)
	known := o.byPID[pid]
	if known != nil && alive && current.isProgramOf(known.image) && (!ringless || known.ring == nil) {
		return known
	}
	if known != nil {
		o.endNow(known, alive && current.started == known.image.started)
	}
	if !alive {
		return nil
	}
	o.byPID[pid] = &process{Process: o.newSerial(pid), image: current, children: map[int]bool{}}
	return o.byPID[pid]
}

func (o *observer) newSerial(pid int) source.Process {
	o.lastSerial++
	return source.Process{Serial: o.lastSerial, PID: pid, HostPID: pid}
}

// handle is called for each request, on a goroutine of its own.
func (o *observer) handle(r *request) {
	if r.kind != requestRing {
		o.noteUnseen(r)
		r.answer(cAnswer{})
		return
	}
	identity := o.identify(r.pid)
	memory, err := newSharedMemory("gpumemtop-ring", ringHeaderBytes+o.ringBytes())
	if err != nil {
		return // the process counts itself as unheard
	}
	// The reader gets only the mapping: it may see the process end while we answer, and a job may
	// have more processes than we descriptors.
	defer memory.file.Close()
	var serial uint32
	if o.await(func() { serial = o.admit(identity, memory.bytes) }, false); serial == 0 {
		memory.bytes.unmap()
		return
	}
	answer, files := cAnswer{serial: u32(serial), ring_bytes: u64(o.ringBytes())}, []*os.File{memory.file}
	if stacks := o.job.stackMemory; stacks != nil {
		answer.area_bytes, files = u64(len(stacks.bytes)), append(files, stacks.file)
	}
	r.answer(answer, files...)
}

// admit returns 0 if the process has gone.
func (o *observer) admit(identity source.Identity, memory mapping) (serial uint32) {
	p := o.track(identity.PID, true)
	if p == nil {
		return 0
	}
	p.Bystander, p.memory, p.ring = false, memory, newRing(memory)
	o.reporting = append(o.reporting, p)
	identity.Process = p.Process
	o.handler.Announce(identity)
	o.handler.Glimpse(p.Process)
	o.lookAtLibraries(p)
	return p.Serial
}

// identify describes a process of the job as far as it can still be read.
func (o *observer) identify(pid int) source.Identity {
	info, _ := procs.Describe(pid)
	identity := source.Identity{
		Process: source.Process{PID: pid, HostPID: pid}, InnerPID: info.NSPID, Ancestors: procs.Ancestors(info.PPID),
		UID: info.UID, SinceBoot: info.StartTicks * uint64(10*time.Millisecond), Name: info.Name, Command: info.Command,
	}
	// An orphan has another parent by now, but is the job's all the same.
	if root := o.config.PIDs[0]; pid != root && !slices.Contains(identity.Ancestors, root) {
		identity.Ancestors = append(identity.Ancestors, root)
	}
	if proc, err := procfs.NewProc(pid); err == nil {
		cgroups, _ := proc.Cgroups()
		for _, cgroup := range cgroups {
			identity.Cgroups = append(identity.Cgroups, cgroup.Path)
		}
	}
	return identity
}

func (o *observer) Enlist(pids []int, then func(map[int]source.Process)) {
	o.Post(func() {
		byPID := map[int]source.Process{}
		for _, pid := range pids {
			before := o.lastSerial
			p := o.track(pid, false)
			if p == nil {
				continue
			}
			if p.Serial > before {
				p.Bystander = !slices.Contains(procs.Ancestors(pid), o.config.PIDs[0])
			}
			byPID[pid] = p.Process
		}
		then(byPID)
	})
}

// gapFor lists a process that may have no ring.
func (o *observer) gapFor(identity source.Identity, gap events.Gap) {
	p := o.track(identity.PID, false)
	if p == nil {
		o.handler.Gap(source.Process{}, gap, true)
		return
	}
	if identity.Process = p.Process; p.ring == nil {
		o.handler.Announce(identity)
	}
	o.handler.Gap(p.Process, gap, true)
}
