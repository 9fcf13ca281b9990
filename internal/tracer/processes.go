package tracer

import (
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

const (
	maxToldGaps = 64
	maxChildren = 1024
)

// process is one image of a process. Most that the loader mentions never touch a
// GPU, so one enters the stream only when there is something to say of it.
type process struct {
	source.Process
	surroundings
	id          events.ProcessID // 0 until it is in the stream
	identity    *source.Identity
	translators []apis.Translator
	// gaps are those that it has; until it is in the stream, they wait here.
	gaps     []events.Gap
	children []int
	ended    bool
	deep     bool
}

func (w *weaver) processFor(known source.Process) *process {
	p := w.bySerial[known.Serial]
	if p == nil {
		p = &process{surroundings: surroundings{devices: w.devices}}
		w.bySerial[known.Serial] = p
	}
	if p.HostPID == 0 {
		p.Process, p.pid = known, known.PID
	}
	return p
}

func (w *weaver) Announce(identity source.Identity) {
	p := w.processFor(identity.Process)
	p.identity = &identity
	if p.id != 0 && !p.ended {
		w.inform(p.id, w.describe(p))
	}
}

// declare puts a process into the stream, unless it is there.
func (w *weaver) declare(p *process) {
	if p.id != 0 {
		return
	}
	if !p.ended {
		// An earlier owner of the PID is still open only if its end was never seen.
		if earlier := w.byHostPID[p.HostPID]; earlier != nil && earlier.Serial < p.Serial {
			w.End(earlier.Serial, 0, true)
		}
		w.byHostPID[p.HostPID] = p
	}
	w.lastID++
	p.id, p.translators = w.lastID, make([]apis.Translator, len(w.table.APIs))
	w.inform(p.id, w.describe(p))
	for _, gap := range p.gaps {
		w.inform(p.id, &gap)
	}
	if p.ended {
		w.emitExit(p)
	}
}

func (w *weaver) describe(p *process) *events.Process {
	var described events.Process
	if p.identity == nil || p.identity.CommandCut {
		described = ask(&p.stuck, func() events.Process {
			info, _ := procs.Describe(p.PID) // if it is gone, its PID is all that we have
			return info.Process
		})
	}
	if told := p.identity; told != nil {
		command := told.Command
		// /proc has the rest of a long command line, unless it shows another image by now.
		if told.CommandCut && strings.HasPrefix(strings.Join(described.Command, " "), strings.Join(command, " ")) {
			command = described.Command
		}
		age := clock.SinceBoot() - time.Duration(told.SinceBoot)
		described = events.Process{
			NSPID: told.InnerPID, PPID: told.ParentPID, Started: time.Now().Add(-age).Round(time.Millisecond), Name: told.Name,
			Command: command, User: procs.UserName(told.UID), Container: procs.ContainerOf(told.Cgroups...),
		}
	}
	described.PID, described.Bystander = p.HostPID, p.Bystander
	described.Launched = w.options.Launched && p.PID == w.options.PIDs[0]
	return &described
}

func (w *weaver) Gap(known source.Process, gap events.Gap, list bool) {
	if known.Serial == 0 {
		w.inform(0, &gap)
		return
	}
	p := w.processFor(known)
	p.late = p.late || gap.Kind == events.GapLateAttach
	// Each scan finds the same faults again. Only losses add up.
	at := slices.IndexFunc(p.gaps, func(had events.Gap) bool { return had.Kind == gap.Kind && had.Detail == gap.Detail })
	switch {
	case at >= 0 && gap.Kind == events.GapLostEvents:
		p.gaps[at].Count += gap.Count
	case at < 0 && (len(p.gaps) < maxToldGaps || gap.Kind == events.GapLostEvents):
		p.gaps = append(p.gaps, gap)
	default:
		gap.Count = 0
	}
	if p.id != 0 && gap.Count > 0 {
		w.inform(p.id, &gap)
	}
	if list {
		w.declare(p)
	}
}

func (w *weaver) Fork(parent uint32, child int) {
	if p := w.bySerial[parent]; p != nil && p.id != 0 {
		p.children = append(p.children[max(0, len(p.children)+1-maxChildren):], child)
	}
}

func (w *weaver) End(serial uint32, time uint64, exec bool) {
	p := w.processFor(source.Process{Serial: serial})
	if p.ended {
		return
	}
	p.ended, p.translators, w.recent = true, nil, &process{}
	w.stacks.forget(serial)
	if p.id == 0 {
		return
	}
	if w.byHostPID[p.HostPID] == p {
		delete(w.byHostPID, p.HostPID)
	}
	w.advance(time)
	w.emitExit(p)
	if !exec {
		w.orphanage.admit(p.id, p.children, w.inform)
	}
}

func (w *weaver) emitExit(p *process) {
	w.out.Events = append(w.out.Events, events.Event{Time: w.now, Process: p.id, Op: events.OpExit})
}

func (w *weaver) Retire(serial uint32) {
	delete(w.bySerial, serial)
	// A look at the process may have been under way when it ended.
	w.stacks.forget(serial)
}

func (w *weaver) deepened(p *process) {
	if !p.ended && !w.options.Deep && !p.deep {
		p.deep = true
		w.inform(p.id, &events.Deep{})
	}
}
