package remote

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

const (
	maxAncestors = 64
	maxExited    = 8192
)

// selection picks some processes, and their future descendants, out of the
// machine's stream.
type selection struct {
	sink      stream.Sink
	allExited func()
	roots     map[int]time.Time        // when each started, by PID
	living    map[events.ProcessID]int // their PIDs
	exited    map[events.ProcessID]bool
	kept      []events.Event
}

// startView gives the sink its first event, and returns the sink for the rest.
func startView(state events.Event, pids []int, sink stream.Sink, allExited func()) (stream.Sink, error) {
	if len(pids) == 0 {
		sink([]events.Event{state})
		return sink, nil
	}
	books := monitor.New()
	if books.Apply([]events.Event{state}); books.Err() != nil {
		return nil, fmt.Errorf("read the server's state: %w", books.Err())
	}
	s := &selection{sink: sink, allExited: allExited, roots: map[int]time.Time{}, living: map[events.ProcessID]int{}, exited: map[events.ProcessID]bool{}}
	known := books.Snapshot(snapshot.Query{}).Processes
	for _, pid := range pids {
		if err := s.choose(pid, known); err != nil {
			return nil, err
		}
	}
	state.Detail = books.CheckpointOf(slices.AppendSeq(slices.Collect(maps.Keys(s.living)), maps.Keys(s.exited)))
	sink([]events.Event{state})
	return s.apply, nil
}

// choose takes the process that has the PID or else, if the server remembers one,
// the last that had it.
func (s *selection) choose(pid int, known []snapshot.Process) error {
	for i := range known {
		if known[i].PID == pid {
			s.roots[pid] = known[i].Started
		}
	}
	if info, err := procs.Describe(pid); err == nil {
		s.roots[pid] = info.Started
	} else if _, remembered := s.roots[pid]; !remembered {
		return fmt.Errorf("-p %d: the server remembers no such process, and none is running", pid)
	}
	for i := range known {
		switch process := &known[i]; {
		case !s.isRoot(&process.Process):
		case process.Exited:
			s.exited[process.ID] = true
		default:
			s.living[process.ID] = process.PID
		}
	}
	return nil
}

// isRoot allows for the drift between two readings of a start time.
func (s *selection) isRoot(process *events.Process) bool {
	const drift = 5 * time.Second
	started, chosen := s.roots[process.PID]
	return chosen && process.Started.Sub(started).Abs() < drift
}

// descends looks in /proc for ancestors that the server never had reason to name.
func (s *selection) descends(process events.Process) bool {
	living := slices.Collect(maps.Values(s.living))
	for range maxAncestors {
		if s.isRoot(&process) || slices.Contains(living, process.PPID) {
			return true
		}
		parent, err := procs.Describe(process.PPID)
		if err != nil {
			_, parentWasRoot := s.roots[process.PPID]
			return parentWasRoot
		}
		process = parent.Process
	}
	return false
}

func (s *selection) apply(batch []events.Event) {
	s.kept = s.kept[:0]
	ticked := false
	for i := range batch {
		event := &batch[i]
		ticked = ticked || event.Op == events.OpInfo && event.Detail == nil
		if s.admits(event) {
			s.kept = append(s.kept, *event)
		}
	}
	if len(s.kept) > 0 {
		s.sink(s.kept)
	}
	if ticked && len(s.living) == 0 && !s.anyRootRuns() {
		s.allExited()
	}
}

func (s *selection) admits(event *events.Event) bool {
	_, living := s.living[event.Process]
	chosen := living || s.exited[event.Process] // names and survivors come after an exit
	switch detail := event.Detail.(type) {
	case *events.Call, *events.Type, *events.Device:
		return true
	case *events.Process:
		if !chosen && s.descends(*detail) {
			s.living[event.Process], chosen = detail.PID, true
		}
	}
	if living && event.Op == events.OpExit {
		s.exit(event.Process)
	}
	return chosen || event.Process == 0
}

func (s *selection) exit(id events.ProcessID) {
	delete(s.living, id)
	if len(s.exited) >= maxExited {
		for _, oldest := range slices.Sorted(maps.Keys(s.exited))[:maxExited/2] {
			delete(s.exited, oldest)
		}
	}
	s.exited[id] = true
}

func (s *selection) anyRootRuns() bool {
	for pid := range s.roots {
		if info, err := procs.Describe(pid); err == nil && !info.Zombie && s.isRoot(&info.Process) {
			return true
		}
	}
	return false
}
