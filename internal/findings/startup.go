package findings

import (
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// hipEntry returns the frame of the function through which a stack entered HIP.
func hipEntry(stack events.Stack) *events.Frame {
	for i := range slices.Backward(stack.Frames) {
		if f := &stack.Frames[i]; strings.HasPrefix(f.Function, "hip") && strings.HasPrefix(path.Base(f.Module), "libamdhip64") {
			return f
		}
	}
	return nil
}

// markStartUp finds what HIP takes for itself when the program's first call is an
// allocation. A stripped library gives no name to go by, but that call allocates
// from two places: first where it starts the runtime, then where it does its job.
func (s *subject) markStartUp() {
	var first *snapshot.Site
	for i := range s.Sites {
		if site := &s.Sites[i]; s.read(site).hipEntry != nil && (first == nil || site.ID < first.ID) {
			first = site
		}
	}
	if first == nil {
		return
	}
	start := s.read(first).hipEntry
	var starting []*snapshot.Site
	var job *snapshot.Site
	for i := range s.Sites {
		switch site, entry := &s.Sites[i], s.read(&s.Sites[i]).hipEntry; {
		case entry == nil || entry.Function != start.Function:
		case entry.Offset == start.Offset:
			starting = append(starting, site)
		case job == nil || site.ID < job.ID:
			job = site
		}
	}
	for _, site := range starting {
		site.StartUp = job != nil && site.Trend.Last.At <= job.Trend.Steps[0].At
	}
}
