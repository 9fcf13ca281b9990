package agent

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

const (
	useProbes   = "The probes see this: add --source probes, which needs root."
	startInside = "Start gpumemtop inside that sandbox, container or account, or add --source probes, which needs root."

	patrolEvery = 200 * time.Millisecond
	// patrolRest is how many times as long as a patrol took we wait before the next.
	patrolRest = 100
)

// reasons says why the agent cannot see into a program or library, whose name is filled in.
var reasons = map[u32]struct {
	detail, remedy string
	// isProgram says that a process is about to become that program, or has spawned it.
	isProgram bool
}{
	unseenStatic:      {"%s is linked statically, so the agent is not in it", useProbes, true},
	unseenPrivileged:  {"%s runs with other rights than its caller, so the agent is not in it", useProbes, true},
	unseenForeign:     {"%s is built for another kind of processor than the agent", "Run a 64-bit build for this machine.", true},
	unseenOutOfReach:  {"%s was started as another user or in a sandbox, where the agent cannot follow", startInside, true},
	unseenIgnored:     {"%s has " + ignoreVariable + "=1", "Start it without that variable.", true},
	unseenDeepBinding: {"%s was loaded with RTLD_DEEPBIND, which binds its calls past the agent", useProbes, false},
	unseenNamespace:   {"%s was loaded with dlmopen, which binds its calls past the agent", useProbes, false},
	unseenAddress:     {"the agent has no wrapper left for another %s", useProbes, false},
}

// harmless are patterns for programs that runtimes and tools start, and that make no GPU call.
// The loader and valgrind are static, but do load the agent into the program that they run.
var harmless = []string{"ldconfig", "ldconfig.real", "nvidia-modprobe", "ld-*.so*", "ld.so", "*-amd64-linux", "*-arm64-linux"}

var unheardGap = notFollowed(
	"a process could not reach gpumemtop: it has no descriptor left, or a network namespace of its own", startInside)

func notFollowed(detail, remedy string) events.Gap {
	return events.Gap{Kind: events.GapNotFollowed, Count: 1, Detail: detail, Remedy: remedy}
}

func (o *observer) noteUnseen(r *request) {
	reason, known := reasons[r.kind]
	name := r.text()
	if !known || slices.ContainsFunc(harmless, func(pattern string) bool { return matches(pattern, path.Base(name)) }) {
		return
	}
	gap, identity := notFollowed(fmt.Sprintf(reason.detail, name), reason.remedy), o.identify(r.pid)
	if r.kind == unseenIgnored {
		gap.Kind = events.GapNotProbed
	}
	if !reason.isProgram {
		o.await(func() { o.gapFor(identity, gap) }, false)
		return
	}
	if r.child != 0 {
		identity.Ancestors = append([]int{r.pid}, identity.Ancestors...)
	}
	pid := cmp.Or(int(r.child), r.pid)
	identity.InnerPID, identity.Name, identity.Command = pid, path.Base(name), []string{name}
	// The exec may yet fail, so the process that asks keeps its serial.
	o.await(func() {
		identity.Process = o.newSerial(pid)
		o.handler.Announce(identity)
		o.handler.End(identity.Serial, uint64(clock.Monotonic()), false)
		o.handler.Gap(identity.Process, gap, true)
		o.handler.Retire(identity.Serial)
	}, false)
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // the patterns are well formed
	return matched
}

// patrol finds what no wrapper saw: children, and programs that were started past the C library.
func (o *observer) patrol() {
	for rest := patrolEvery; ; {
		select {
		case <-o.closed:
			return
		case <-time.After(rest):
		}
		began := time.Now()
		family := procs.Descendants(o.config.PIDs[0])
		if o.config.Launched {
			family = append(family, o.config.PIDs[0])
		}
		for _, pid := range family {
			o.visit(pid)
		}
		rest = max(patrolEvery, patrolRest*time.Since(began))
	}
}

func (o *observer) visit(pid int) {
	mappings, _ := procs.Mappings(pid) // none, if it has gone or is not ours to read
	runtime := slices.IndexFunc(mappings, func(m procs.Mapping) bool { return m.Executable && o.isRuntime(m.Path) })
	if runtime < 0 {
		return
	}
	identity := o.identify(pid)
	hasAgent := slices.ContainsFunc(mappings, o.job.isLibrary)
	o.Post(func() {
		if !hasAgent {
			detail := fmt.Sprintf("it has %s, but was started in a way that left the agent out", path.Base(mappings[runtime].Path))
			o.gapFor(identity, notFollowed(detail, useProbes))
		}
		if p := o.byPID[pid]; p != nil && p.ring != nil {
			o.noteLibraries(p, mappings)
		}
		o.noteChild(identity)
	})
}

// noteChild tells of a child that may keep its parent's device open.
func (o *observer) noteChild(child source.Identity) {
	if len(child.Ancestors) == 0 {
		return
	}
	if parent := o.byPID[child.Ancestors[0]]; parent != nil && !parent.children[child.PID] && len(parent.children) < maxChildren {
		parent.children[child.PID] = true
		o.handler.Fork(parent.Serial, child.PID)
	}
}
