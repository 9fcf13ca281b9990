package playback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// choice picks processes out of a stream as -p does when tracing: by PID, and with
// their descendants. With no PIDs, it picks all.
type choice struct {
	pids    []int
	chosen  map[events.ProcessID]bool
	parents map[int]bool // by PID, whether its latest process was chosen
	kept    []events.Event
}

func newChoice(pids []int) *choice {
	return &choice{pids: pids, chosen: map[events.ProcessID]bool{}, parents: map[int]bool{}}
}

func (c *choice) consider(id events.ProcessID, p *events.Process) {
	if slices.Contains(c.pids, p.PID) || c.parents[p.PPID] || c.chosen[id] {
		c.chosen[id], c.parents[p.PID] = true, true
	} else {
		delete(c.parents, p.PID)
	}
}

// follow returns the batch without the calls of other processes.
func (c *choice) follow(batch []events.Event) []events.Event {
	if len(c.pids) == 0 {
		return batch
	}
	c.kept = c.kept[:0]
	for i := range batch {
		e := &batch[i]
		if p, ok := e.Detail.(*events.Process); ok {
			c.consider(e.Process, p)
		}
		if e.Process == 0 || c.chosen[e.Process] {
			c.kept = append(c.kept, *e)
		}
	}
	return c.kept
}

// narrow removes the other processes, and fails if that leaves none.
func (c *choice) narrow(s *snapshot.Snapshot) error {
	if len(c.pids) == 0 {
		return nil
	}
	if len(c.chosen) == 0 {
		return fmt.Errorf("-p: no such process is in that part of the recording, which has %s", someProcesses(s))
	}
	s.Processes = slices.DeleteFunc(s.Processes, func(p snapshot.Process) bool { return !c.chosen[p.ID] })
	return nil
}

func someProcesses(s *snapshot.Snapshot) string {
	const most = 10
	var names []string
	for i := range s.Processes {
		if p := &s.Processes[i]; report.Listed(p) {
			names = append(names, fmt.Sprintf("%d (%s)", p.PID, p.Name))
		}
	}
	if len(names) == 0 {
		return "none that used a GPU"
	}
	if len(names) > most {
		names = append(names[:most], "…")
	}
	return strings.Join(names, ", ")
}
