package ledger

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// moment is a time that may be unknown.
type moment struct {
	at    time.Duration
	known bool
}

func later(a, b moment) moment {
	if !a.known || b.known && b.at > a.at {
		return b
	}
	return a
}

// workload is what the drivers say of a process's work.
type workload struct {
	percent figure
	worked  moment
	// watched is the first of an unbroken run of samples that would have shown work.
	watched moment
}

// noteWork follows a sample. A process is idle on a device that is idle, whether or
// not the driver tells of each process.
func (b *Books) noteWork(p *process, uses []events.DriverUse) {
	w := &p.driver.work
	w.percent = figure{known: len(uses) > 0}
	for _, use := range uses {
		if use.Utilisation != nil {
			w.percent.bytes = max(w.percent.bytes, uint64(*use.Utilisation))
		} else if device := b.devices[b.knownDevice(use.Device)].utilisation; device == nil || *device > 0 {
			w.percent.known = false
		}
	}
	if w.percent.bytes > 0 {
		w.percent.known, w.worked = true, moment{b.now, true}
	}
	if !w.percent.known {
		w.watched = moment{}
	} else if !w.watched.known {
		w.watched = moment{b.now, true}
	}
}

// submissionsWatched reports whether all work that a process gives a device shows as a call.
func (v *viewer) submissionsWatched(p *process) bool {
	used := p.usedAPIs &^ v.poolAPIs &^ v.heapAPIs &^ 1
	if !p.deep || used == 0 || used&^v.submittingAPIs != 0 {
		return false
	}
	for _, gap := range p.gaps {
		switch gap.Kind {
		case events.GapUnhookedAPI, events.GapNotProbed, events.GapNotFollowed, events.GapDetached:
			return false
		}
	}
	return true
}

// justNow is how long a sign of work stands for the present.
const justNow = 5 * time.Second

func (v *viewer) activity(view *snapshot.Process, p *process) {
	if p.exited {
		return
	}
	work := &p.driver.work
	if work.percent.known {
		view.Utilisation = new(uint8(work.percent.bytes))
	}
	watched := work.watched
	if v.submissionsWatched(p) && (!watched.known || p.deepAt < watched.at) {
		watched = moment{p.deepAt, true}
	}
	active := later(p.called, work.worked)
	if active.known && (watched.known && active.at+justNow >= watched.at || active.at+justNow >= v.now) {
		view.LastActiveAt = &active.at
	}
	if watched.known {
		view.IdleFor = new(v.now - later(active, watched).at)
	}
}
