package script

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
)

const (
	maxUndone          = 1 << 22
	maxThreads         = 1 << 16
	maxReleasesPerCall = 1024
)

type thread struct {
	process events.ProcessID
	id      uint32
}

type release struct {
	objectType events.TypeID
	handle     uint64
	place      uint64
}

// pendingReleases has the releases of each thread's latest call. A release takes
// effect as its call begins, so a replay must look ahead to know that it failed.
type pendingReleases map[thread][]release

// follow returns the place of the release that an event undoes.
func (p pendingReleases) follow(e *events.Event, place uint64) (undone uint64, found bool) {
	key := thread{e.Process, e.Thread}
	switch e.Op {
	case events.OpRelease:
		releases, known := p[key]
		if !known && len(p) >= maxThreads {
			clear(p) // nearly all of them have long ended
		}
		if e.Traits&events.SameCall == 0 || len(releases) >= maxReleasesPerCall {
			releases = releases[:0]
		}
		p[key] = append(releases, release{e.Type, e.Handle, place})
	case events.OpUndoRelease:
		for i, r := range slices.Backward(p[key]) {
			if r.objectType == e.Type && r.handle == e.Handle {
				p[key] = slices.Delete(p[key], i, i+1)
				return r.place, true
			}
		}
	}
	return 0, false
}
