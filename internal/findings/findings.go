// Package findings draws conclusions from a snapshot, in plain words with their
// evidence. A conclusion never depends on earlier snapshots.
package findings

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Explainer is safe for concurrent use. The zero value is ready.
type Explainer struct {
	mutex sync.Mutex
	// readings spare a screen from going through every frame at each refresh.
	readings map[readingKey]*reading
}

// Explain fills in a snapshot's origins and libraries, and the findings of the
// processes whose sites it has.
func (e *Explainer) Explain(view *snapshot.Snapshot) {
	for i := range view.Processes {
		p := &view.Processes[i]
		for j := range p.Failures {
			p.Failures[j].Origin = Origin(p.Failures[j].Stack)
		}
		if p.Detailed {
			p.Findings = e.examine(view, p).findings()
		}
	}
}

// subject is one process under examination.
type subject struct {
	*snapshot.Process
	view   *snapshot.Snapshot
	read   func(*snapshot.Site) *reading
	groups []*group // heaviest first
}

// group is the sites that a person would call one: the same line and library
// make the same type of object.
type group struct {
	blame
	sites []*snapshot.Site // most important first
	snapshot.Level
	released uint64
	growth   *growth
}

type groupKey struct {
	function, file, module string
	line                   int
	offset                 uint64
	library, objectType    string
	stack                  events.StackID
	call                   string
	kind                   events.Kind
	layered                bool
}

func keyOf(site *snapshot.Site) groupKey {
	origin := site.Origin
	key := groupKey{
		function: origin.Function, file: origin.File, module: origin.Module, line: origin.Line,
		library: site.Library, objectType: site.Type, kind: site.Kind, layered: site.Layered,
	}
	if origin.Line == 0 {
		key.offset = origin.Offset
	}
	if origin == (events.Frame{}) {
		key.stack, key.call = site.Stack.ID, site.Call
	}
	return key
}

func (e *Explainer) examine(view *snapshot.Snapshot, p *snapshot.Process) *subject {
	s := &subject{Process: p, view: view, read: e.read}
	s.markStartUp()
	byKey := map[groupKey]*group{}
	hasLayers := slices.ContainsFunc(p.Sites, func(site snapshot.Site) bool { return site.Layered })
	for i := range p.Sites {
		site := &p.Sites[i]
		reading := e.read(site)
		site.Origin, site.Library = reading.origin, reading.library
		for j := range site.HeldBy {
			site.HeldBy[j].Origin = Origin(site.HeldBy[j].Stack)
		}
		if !mayLeak(site) || site.StartUp || hasLayers && reading.backing {
			continue
		}
		key := keyOf(site)
		if byKey[key] == nil {
			byKey[key] = &group{blame: reading.blame}
			s.groups = append(s.groups, byKey[key])
		}
		growth := s.growthOf(site)
		site.Grows = growth != nil
		byKey[key].add(site, growth)
	}
	slices.SortStableFunc(s.groups, func(a, b *group) int { return cmp.Compare(b.weight(), a.weight()) })
	return s
}

// mayLeak is false for the heap, which stands apart, and for mappings: they are
// the usual way to hold storage, whose own site speaks for them.
func mayLeak(site *snapshot.Site) bool { return site.Kind != events.KindHeap && !isMapping(site.Type) }

func isMapping(objectType string) bool { return strings.HasSuffix(objectType, "_mapping") }

func (g *group) add(site *snapshot.Site, growth *growth) {
	g.sites = append(g.sites, site)
	g.Objects += site.Live
	g.Bytes += site.Usage.Outstanding
	g.released += site.Released
	g.growth = g.growth.plus(growth)
}

func (g *group) site() *snapshot.Site { return g.sites[0] }

// weight ranks handles among bytes, by roughly what the heavier of them pin.
func (g *group) weight() float64 {
	const perHandle, perContext = 1 << 20, 64 << 20
	switch level := g.stake(); {
	case g.site().Role == events.RoleContext && level.Objects > 1: // every program needs one
		return float64(level.Objects) * perContext
	case level.Bytes == 0:
		return float64(level.Objects) * perHandle
	default:
		return float64(level.Bytes)
	}
}

// stake is what the group holds or, if that was freed at the very end, had gained.
func (g *group) stake() snapshot.Level {
	if g.growth != nil && g.growth.undone {
		return g.growth.gain
	}
	return g.Level
}

// foremost keeps the heaviest few groups with bytes and as many without, so that
// neither sort of leak crowds out the other.
func foremost(groups []*group, wanted func(*group) bool) (kept, rest []*group) {
	const ofEachSort = 3
	counts := map[bool]int{}
	for _, g := range groups {
		if !wanted(g) {
			continue
		}
		sized := g.stake().Bytes > 0
		if counts[sized]++; counts[sized] <= ofEachSort {
			kept = append(kept, g)
		} else {
			rest = append(rest, g)
		}
	}
	return kept, rest
}

func (s *subject) findings() []snapshot.Finding {
	fatal, survived := s.outOfMemory()
	return slices.Concat(fatal, s.orphaned(), s.growth(), s.ratchets(), s.heldBy(), s.untracedGrowth(),
		s.idleContexts(), s.heldAtExit(), survived, s.frameworkCache())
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
	return since > s.LostAt || !slices.ContainsFunc(s.Gaps, func(gap events.Gap) bool {
		return gap.Kind == events.GapLostEvents || gap.Kind == events.GapTableFull
	})
}

func (s *subject) reliable() bool { return s.reliableSince(s.view.Since) }

func (s *subject) device(key string) *snapshot.Device {
	for i := range s.view.Devices {
		if d := &s.view.Devices[i]; d.Key == key && d.ID != 0 {
			return d
		}
	}
	return nil
}
