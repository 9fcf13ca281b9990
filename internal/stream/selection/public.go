package selection

import (
	"regexp"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
)

// publicIdentity is what ps shows anyone of a process, less its path and arguments.
func publicIdentity(p *events.Process) *events.Process {
	return &events.Process{
		PID: p.PID, NSPID: p.NSPID, PPID: p.PPID, Ancestors: p.Ancestors, Started: p.Started,
		Name: p.Name, User: p.User, UID: p.UID, Job: p.Job, Bystander: p.Bystander,
	}
}

var systemLibrary = regexp.MustCompile(`^(/usr)?/lib(64)?/|^/usr/local/cuda|^/opt/rocm`)

// publicDetail is what anyone may know of a detail of the whole trace, or nil. It lists what
// is kept, so a new kind of detail is private until it is added here.
func publicDetail(detail events.Detail) events.Detail {
	switch d := detail.(type) {
	case *events.Start, *events.Call, *events.Type, *events.Deep, *events.Device, *events.DriverSample, *events.Totals:
		return detail
	case *events.Gap: // its words may name anyone's files
		return &events.Gap{Kind: d.Kind, Count: d.Count}
	case *events.Libraries:
		return &events.Libraries{Paths: slices.DeleteFunc(slices.Clone(d.Paths), func(path string) bool {
			return !systemLibrary.MatchString(path)
		})}
	}
	return nil
}
