package loader

import (
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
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

// evidence is a look at a process. It is empty if the process was gone.
type evidence struct {
	takenAt  uint64
	mappings []procs.Mapping
	// unopened are the machine's device files that it did not have open.
	unopened []string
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
		if p, u := pending.process, pending.use; !pending.isCleared() {
			// Monitors load CUDA and hold nothing: where there is a driver, it names the holders.
			// Most forked children never call.
			_, noDriver := os.Stat(u.Device)
			list := (noDriver != nil || pending.evidence.mappings == nil) && (p.ids.Forked == 0 || p.idleSince == 0)
			t.doubt(p, doubt{"it may have used " + u.where.path + " before the probes were in place", list})
		}
		return true
	})
}

func (t *tracker) gather(p *process) evidence {
	var devices []string
	for _, api := range t.config.Table.APIs {
		devices = slices.AppendSeq(append(devices, api.Library.DeviceFile), maps.Values(api.Library.VendorDevices))
	}
	pid := p.PID
	found, _ := safefile.WaitAtMost(safefile.Brief, p.ids.Uid, func() (found evidence, _ error) {
		found.unopened = unopened(pid, devices)
		found.mappings, _ = procs.Mappings(pid)
		return found, nil
	}, nil)
	// It is about this image only if the process still runs it.
	if !t.isRunning(p) {
		found = evidence{}
	}
	found.takenAt = now()
	return found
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

// hadNotBegun reports whether a library was still being loaded, or had yet to open its device.
func (e evidence) hadNotBegun(u *use) bool {
	if slices.Contains(e.unopened, u.Device) {
		return true
	}
	loading := false
	for _, code := range e.codeOf(u) {
		// Sealing splits a mapping in two.
		end := code.Start - code.Offset + u.SealedEnd
		loading = u.SealedEnd != 0 && slices.ContainsFunc(e.mappings, func(data procs.Mapping) bool {
			return data.Inode == code.Inode && data.Start < end && end < data.End
		})
		if !loading {
			break
		}
	}
	return loading
}

// codeOf returns the mappings of code that may be a file's. On an overlay the numbers differ.
func (e evidence) codeOf(u *use) (code []procs.Mapping) {
	for _, mapping := range e.mappings {
		sameNumber := mapping.Inode == u.real.Inode || mapping.Inode == u.where.key.Inode
		if mapping.Executable && mapping.Inode != 0 && (sameNumber || filepath.Base(mapping.Path) == filepath.Base(u.where.path)) {
			code = append(code, mapping)
		}
	}
	return code
}

// unopened returns those of the devices that this machine has and a process has not open.
func unopened(pid int, devices []string) []string {
	devices = slices.DeleteFunc(devices, func(device string) bool {
		_, err := os.Stat(device)
		return err != nil
	})
	if len(devices) == 0 {
		return nil
	}
	err := procs.ThroughLiveThread(pid, func(dir string) error {
		descriptors, err := os.ReadDir(dir + "/fd")
		if err == nil && len(descriptors) == 0 {
			return fs.ErrNotExist
		}
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(dir + "/fd/" + descriptor.Name())
			devices = slices.DeleteFunc(devices, func(device string) bool { return strings.HasPrefix(target, device) })
		}
		return err
	})
	if err != nil {
		return nil
	}
	return devices
}

// doubt tells that a process is late. Of a launched one that waits until it has called,
// since it may yet ask to be admitted.
func (t *tracker) doubt(p *process, reason doubt) {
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
		if !p.hasAgent {
			t.voiceDoubts(p)
		}
	}
}
