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

// process is one image of a process. Most that a source mentions never touch a
// GPU, so one enters the stream only when there is something to say of it.
type process struct {
	source.Process
	surroundings
	id          events.ProcessID // 0 until it is in the stream
	identity    *source.Identity
	translators *apis.Translators
	// gaps are those that it has; until it is in the stream, they wait here.
	gaps      []events.Gap
	children  []int
	ended     bool
	deep      bool
	hasStacks bool
}

func (b *streamBuilder) processFor(known source.Process) *process {
	p := b.bySerial[known.Serial]
	if p == nil {
		p = &process{surroundings: surroundings{devices: b.devices}}
		b.bySerial[known.Serial] = p
	}
	if p.HostPID == 0 {
		p.Process, p.pid = known, known.PID
	}
	return p
}

func (b *streamBuilder) Announce(identity source.Identity) {
	p := b.processFor(identity.Process)
	p.identity = &identity
	if p.id != 0 && !p.ended {
		b.inform(p.id, b.describe(p))
	}
}

// declare puts a process into the stream, unless it is there.
func (b *streamBuilder) declare(p *process) {
	if p.id != 0 {
		return
	}
	if !p.ended {
		// An earlier owner of the PID is still open only if its end was never seen.
		if earlier := b.byHostPID[p.HostPID]; earlier != nil && earlier.Serial < p.Serial {
			b.End(earlier.Serial, 0, true)
		}
		b.byHostPID[p.HostPID] = p
	}
	b.lastID++
	p.id = b.lastID
	b.inform(p.id, b.describe(p))
	for _, gap := range p.gaps {
		b.inform(p.id, &gap)
	}
	if p.ended {
		b.emitExit(p)
	}
}

func (b *streamBuilder) describe(p *process) *events.Process {
	var described events.Process
	if p.identity == nil || p.identity.CommandCut {
		described = ask(p.PID, &p.stuck, func() events.Process {
			info, _ := procs.Describe(p.PID) // if it is gone, its PID is all that we have
			info.Ancestors = procs.Ancestors(info.PPID)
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
			NSPID: told.InnerPID, Started: time.Now().Add(-age).Round(time.Millisecond), Name: told.Name,
			Command: command, User: procs.UserName(told.UID), Container: procs.ContainerOf(told.Cgroups...),
			UID: &told.UID, Job: procs.JobOf(told.Cgroups...), Ancestors: told.Ancestors,
		}
		if len(told.Ancestors) > 0 {
			described.PPID = told.Ancestors[0]
		}
	}
	described.PID, described.Bystander = p.HostPID, p.Bystander
	described.Launched = b.options.Launched && p.PID == b.options.PIDs[0]
	return &described
}

func (b *streamBuilder) Gap(known source.Process, gap events.Gap, list bool) {
	if known.Serial == 0 {
		b.inform(0, &gap)
		return
	}
	p := b.processFor(known)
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
		b.inform(p.id, &gap)
	}
	if list {
		b.declare(p)
	}
}

func (b *streamBuilder) Fork(parent uint32, child int) {
	if p := b.bySerial[parent]; p != nil && p.id != 0 {
		p.children = append(p.children[max(0, len(p.children)+1-maxChildren):], child)
	}
}

func (b *streamBuilder) End(serial uint32, time uint64, exec bool) {
	p := b.processFor(source.Process{Serial: serial})
	if p.ended {
		return
	}
	p.ended, p.translators, b.recent = true, nil, &process{}
	b.stacks.forget(serial)
	if p.id == 0 {
		return
	}
	if b.byHostPID[p.HostPID] == p {
		delete(b.byHostPID, p.HostPID)
	}
	b.advance(time)
	b.emitExit(p)
	if !exec {
		b.orphanage.admit(p.id, p.children, b.inform)
	}
}

func (b *streamBuilder) emitExit(p *process) {
	b.out.Events = append(b.out.Events, events.Event{Time: b.now, Process: p.id, Op: events.OpExit})
}

func (b *streamBuilder) Retire(serial uint32) {
	delete(b.bySerial, serial)
	// A look at the process may have been under way when it ended.
	b.stacks.forget(serial)
}

func (b *streamBuilder) deepened(p *process) {
	if !p.ended && !b.options.Deep && !p.deep {
		p.deep = true
		b.inform(p.id, &events.Deep{})
	}
}
