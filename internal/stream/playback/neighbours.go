package playback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

// requireChosen fails if a snapshot has none of the chosen processes, and names some that the recording has.
func requireChosen(s, everyone *snapshot.Snapshot, filter *selection.Filter) error {
	if slices.ContainsFunc(s.Processes, func(p snapshot.Process) bool { return filter.Chosen(p.ID) }) {
		return nil
	}
	const most = 10
	var names []string
	for i := range everyone.Processes {
		if p := &everyone.Processes[i]; p.Listed() {
			names = append(names, fmt.Sprintf("%d (%s)", p.PID, p.Name))
		}
	}
	switch {
	case len(names) == 0:
		names = []string{"none that used a GPU"}
	case len(names) > most:
		names = append(names[:most], "…")
	}
	return fmt.Errorf("-p: no such process is in that part of the recording, which has %s", strings.Join(names, ", "))
}

// addNeighbours gives each failure every holder that the recording knows of, chosen or not.
func addNeighbours(s, everyone *snapshot.Snapshot) {
	failures := map[events.ProcessID][]snapshot.Failure{}
	for i := range everyone.Processes {
		failures[everyone.Processes[i].ID] = everyone.Processes[i].Failures
	}
	for i := range s.Processes {
		known := failures[s.Processes[i].ID]
		for j := range s.Processes[i].Failures {
			f := &s.Processes[i].Failures[j]
			if at := slices.IndexFunc(known, func(k snapshot.Failure) bool { return k.First == f.First && k.Device == f.Device }); at >= 0 {
				f.Holders = known[at].Holders
			}
		}
	}
}
