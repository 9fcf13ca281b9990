package findings

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// subject is one process under examination.
type subject struct {
	*snapshot.Process
	view   *snapshot.Snapshot
	warmup time.Duration
	sites  []*site
	byID   map[snapshot.SiteID]*site
	groups []*group
	spread *growth // over many lines, none of which grows alone
}

// site is a snapshot's site with what has been made out of it.
type site struct {
	*snapshot.Site
	*reading
	ending
	process *subject
	// line indexes the reading's frames. It is above 0 where those before are the project's own allocator.
	line int
}

func (e *Explainer) newSubject(view *snapshot.Snapshot, p *snapshot.Process) *subject {
	s := &subject{Process: p, view: view, warmup: e.Warmup, byID: make(map[snapshot.SiteID]*site, len(p.Sites))}
	sites := make([]site, len(p.Sites))
	for i := range p.Sites {
		at := &sites[i]
		at.Site, at.process = &p.Sites[i], s
		at.reading = e.read(at)
		at.Origin, at.Library = at.blame.Frame, at.blame.Library
		if at.Reserves == "" && at.Pool == "" && at.Tier == snapshot.TierCounted {
			at.Reserves = at.blame.Pool
		}
		for j := range at.HeldBy {
			at.HeldBy[j].Origin = origin.Frame(at.HeldBy[j].Stack)
		}
		at.ending = e.endingOf(at)
		at.SiteJudgement, at.Grows = snapshot.SiteJudgement{Test: at.test, Kept: at.kept, KeptAtMost: at.keptAtMost}, false
		s.sites, s.byID[at.ID] = append(s.sites, at), at
	}
	for i := range p.ExtraReleases {
		p.ExtraReleases[i].Origin = origin.Frame(p.ExtraReleases[i].Stack)
	}
	s.markStartUp()
	s.addClosedPools()
	return s
}

// peakInUse is the peak without what pools kept free.
func (s *subject) peakInUse() (bytes uint64) {
	for _, at := range s.sites {
		if at.isInUse() {
			bytes += at.AtPeak.Bytes
		}
	}
	return bytes
}

// end is the last moment of which there is something to say.
func (s *subject) end() time.Duration {
	if s.Exited {
		return s.ExitedAt
	}
	return s.view.Now
}

// reliableSince reports whether every release of the objects made from a time on
// was seen. If not, an object that seems live may be long gone.
func (s *subject) reliableSince(since time.Duration) bool {
	return since > s.LostAt || !slices.ContainsFunc(s.Gaps, func(gap events.Gap) bool { return losesReleases(gap.Kind) })
}

func losesReleases(kind events.GapKind) bool {
	return kind == events.GapLostEvents || kind == events.GapTableFull || kind == events.GapDetached
}

func (s *subject) reliable() bool { return s.reliableSince(s.view.Since) }

// usable reports whether what was made at a time may be judged.
func (s *subject) usable(at time.Duration) bool {
	return at >= max(s.view.Since, s.warmup) && s.reliableSince(at)
}

// device returns nil for one that is not known.
func (s *subject) device(key string) *snapshot.Device {
	for i := range s.view.Devices {
		if d := &s.view.Devices[i]; d.Key == key && d.ID != 0 {
			return d
		}
	}
	return nil
}

func (s *site) ref() snapshot.SiteRef { return snapshot.SiteRef{Process: s.process.ID, Site: s.ID} }

// isInUse is true of the sites that add up to what the program uses: a watched pool's blocks stand for its segments.
func (s *site) isInUse() bool {
	return s.Tier == snapshot.TierInside || s.Tier == snapshot.TierCounted && !s.process.Watches(s.Reserves)
}

// isMemory is true of device memory, whether a runtime or a pool gave it out.
func (s *site) isMemory() bool { return snapshot.IsMemory(s.Kind) }
