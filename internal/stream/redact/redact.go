// Package redact makes a stream fit to be sent out. Each detail is built anew from a list of
// what is kept, so a field or a kind of detail that is added later is left out until it is listed.
package redact

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// New returns a transform that leaves out arguments, directories, source text, and the names
// of users, hosts, containers and units, in checkpoints too.
func New() stream.Transform {
	var out []events.Event
	names := firstNames{}
	return func(batch []events.Event) (_ []events.Event, err error) {
		out = append(out[:0], batch...)
		for i := range out {
			checkpoint, isCheckpoint := out[i].Detail.(*events.Checkpoint)
			if !isCheckpoint {
				names.undoRenaming(&out[i])
				out[i].Detail = kept(out[i].Detail)
			} else if out[i].Detail, err = keptState(checkpoint); err != nil {
				return nil, fmt.Errorf("redact: %w", err)
			}
		}
		return out, nil
	}
}

// firstNames are those of the living processes. A later name is a title, not a program's.
type firstNames map[events.ProcessID]string

func (n firstNames) undoRenaming(e *events.Event) {
	if described, ok := e.Detail.(*events.Process); ok {
		n[e.Process] = cmp.Or(n[e.Process], described.Name)
		identity := *described
		identity.Name, e.Detail = n[e.Process], &identity
	} else if e.Op == events.OpExit {
		delete(n, e.Process)
	}
}

func keptState(checkpoint *events.Checkpoint) (*events.Checkpoint, error) {
	everyProcess := func(events.ProcessID, *events.Process, bool) bool { return true }
	return ledger.Excerpt(checkpoint, everyProcess, func(_ events.ProcessID, detail events.Detail) events.Detail { return kept(detail) })
}

func kept(detail events.Detail) events.Detail {
	switch d := detail.(type) {
	case *events.Deep, *events.DriverSample, *events.Totals, *events.Image: // these hold no text
		return detail
	case *events.Start:
		return &events.Start{Time: d.Time, Version: d.Version, Stacks: d.Stacks, Heap: d.Heap, Source: d.Source}
	case *events.Call:
		return &events.Call{ID: d.ID, Name: d.Name, API: d.API, Submits: d.Submits}
	case *events.Type:
		return &events.Type{ID: d.ID, Name: d.Name, API: d.API, Role: d.Role, Deep: d.Deep, Pool: d.Pool}
	case *events.Device:
		return &events.Device{ID: d.ID, Key: d.Key, Name: d.Name, TotalBytes: d.TotalBytes}
	case *events.Failure:
		return &events.Failure{
			Error: d.Error, OutOfMemory: d.OutOfMemory, TooLarge: d.TooLarge, Host: d.Host, Unsure: d.Unsure, Limit: d.Limit, Pool: d.Pool,
		}
	case *events.Gap:
		return &events.Gap{Kind: d.Kind, Count: d.Count}
	case *events.Process:
		return keptProcess(d)
	case *events.Stack:
		return keptStack(d)
	case *events.Libraries:
		libraries := &events.Libraries{}
		for _, library := range d.Paths {
			libraries.Paths = append(libraries.Paths, path.Base(library))
		}
		return libraries
	case *events.Survivors:
		survivors := &events.Survivors{}
		for _, child := range d.Children {
			survivors.Children = append(survivors.Children, events.Survivor{PID: child.PID, Name: programName(child.Name)})
		}
		return survivors
	}
	return nil
}

var (
	plainName = regexp.MustCompile(`^[\pL\pN._+-]*$`)
	slurmJob  = regexp.MustCompile(`^slurm:\w+$`)
)

// programName keeps a name only if it looks like a file's. A title can hold anything.
func programName(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "redacted"
}

// keptProcess takes nothing from the command, since even its first word may be a title.
func keptProcess(p *events.Process) *events.Process {
	process := &events.Process{
		PID: p.PID, NSPID: p.NSPID, PPID: p.PPID, Ancestors: p.Ancestors, Started: p.Started,
		Name: programName(p.Name), Launched: p.Launched, Bystander: p.Bystander, Job: slurmJob.FindString(p.Job),
	}
	if len(p.Command) > 0 {
		process.Command = []string{process.Name}
	}
	if p.Container != nil {
		process.Container = &events.Container{ID: p.Container.ID}
	}
	return process
}

func keptStack(s *events.Stack) *events.Stack {
	stack := &events.Stack{ID: s.ID, Truncated: s.Truncated, Purpose: s.Purpose, Frames: make([]events.Frame, len(s.Frames))}
	for i, f := range s.Frames {
		stack.Frames[i] = events.Frame{
			Function: functionName(f.Function), File: origin.PublicPath(f.File), Line: f.Line,
			Module: origin.PublicPath(f.Module), BuildID: f.BuildID, Offset: f.Offset, Python: f.Python, User: f.User,
		}
	}
	return stack
}

// functionName keeps what follows the last slash. A lambda or JIT code may be named by its file,
// and nothing marks where such a path begins.
func functionName(name string) string {
	return name[strings.LastIndexAny(divisions.Replace(name), `/\`)+1:]
}

// divisions hides the slashes that are operators, and keeps the length.
var divisions = strings.NewReplacer("operator/(", "operator_(", "operator/=(", "operator_=(")
