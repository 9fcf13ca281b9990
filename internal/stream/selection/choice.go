// Package selection narrows a stream to some of its processes: a family, as -p names one,
// or one user's. It is the one home of that rule for recordings, viewers, dumps and replay.
package selection

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// Choice names some processes, and with them all their descendants.
type Choice struct {
	PIDs []int
	// Names are those that processes go by, as procs.GoesBy has it.
	Names []string
	// Started, for those of the PIDs that it has, leaves out other owners of the PID.
	Started map[int]time.Time
}

// IsAll reports whether the choice names nothing, and so leaves nothing out.
func (c Choice) IsAll() bool { return len(c.PIDs) == 0 && len(c.Names) == 0 }

// family follows who belongs to a Choice.
type family struct {
	Choice
	// roots has the PIDs that were named, with their start times or zero for any.
	roots map[int]time.Time
	// members has the PIDs of the living that belong. They stand in for ancestors that a
	// stream does not list: those of an orphan, and all but the parent in format 1.
	members map[int]bool
	// found has the roots that have led to a process.
	found map[int]bool
}

func newFamily(choice Choice) *family {
	f := &family{Choice: choice, roots: map[int]time.Time{}, members: map[int]bool{}, found: map[int]bool{}}
	for _, pid := range choice.PIDs {
		f.roots[pid] = choice.Started[pid]
	}
	return f
}

func (f *family) admits(p *events.Process) bool {
	if slices.ContainsFunc(f.Names, func(name string) bool { return procs.GoesBy(p, name) }) {
		f.roots[p.PID] = p.Started
	}
	belongs := false
	for generation, pid := range slices.Concat([]int{p.PID, p.PPID}, p.Ancestors) {
		if f.isRoot(pid, p.Started, generation == 0) {
			f.found[pid], belongs = true, true
		}
		belongs = belongs || generation > 0 && f.members[pid]
	}
	if belongs {
		f.members[p.PID] = true
	} else {
		delete(f.members, p.PID)
	}
	return belongs
}

// isRoot reports whether a PID, a process's own or an ancestor's, is that of a root. Nothing
// descends from a root that started after it.
func (f *family) isRoot(pid int, processStarted time.Time, own bool) bool {
	started, named := f.roots[pid]
	return named && (started.IsZero() || procs.SameStart(processStarted, started) || !own && processStarted.After(started))
}

func (f *family) exited(pid int) { delete(f.members, pid) }
