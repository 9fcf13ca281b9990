package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// group is the sites at which one line makes one type of object.
type group struct {
	key            groupKey
	sites          []*site // most important first
	snapshot.Level         // live
	released       uint64
	processes      int
	growth         *growth // nil without that verdict
	buildUp        *buildUp
}

type groupKey struct {
	line, objectType, reserves string
	kind                       events.Kind
	tier                       snapshot.Tier
}

// judgeLines groups the sites that can leak, and gives each group its verdict.
func (s *subject) judgeLines() {
	byKey := map[groupKey]*group{}
	hasLayers := slices.ContainsFunc(s.sites, func(at *site) bool { return at.Tier == snapshot.TierBreakdown })
	for _, at := range s.sites {
		// Mappings are the usual way to hold storage, whose own site speaks for them.
		// So do the blocks in a pool for its segments.
		if at.Kind == events.KindHeap || isMapping(at.Type) || at.StartUp || hasLayers && at.backing || s.Watches(at.Reserves) {
			continue
		}
		key := groupKey{at.LineKey, at.Type, at.Reserves, at.Kind, at.Tier}
		if byKey[key] == nil {
			byKey[key] = &group{key: key, processes: 1}
			s.groups = append(s.groups, byKey[key])
		}
		g := byKey[key]
		g.sites, g.released = append(g.sites, at), g.released+at.Released
		g.Level = plus(g.Level, snapshot.Level{Objects: at.Live, Bytes: at.Usage.Outstanding})
	}
	if !s.view.Moment {
		s.judgeGrowth()
	}
}

func isMapping(objectType string) bool { return strings.HasSuffix(objectType, "_mapping") }

// joinGroups adds up the same line in several processes.
func joinGroups(subjects []*subject) (joined []*group) {
	byKey := map[groupKey]*group{}
	for _, s := range subjects {
		for _, g := range s.groups {
			sum := byKey[g.key]
			if sum == nil {
				sum = &group{key: g.key}
				byKey[g.key], joined = sum, append(joined, sum)
			}
			sum.sites, sum.Level = append(sum.sites, g.sites...), plus(sum.Level, g.Level)
			sum.released, sum.processes = sum.released+g.released, sum.processes+1
			sum.growth, sum.buildUp = sum.growth.plus(g.growth), sum.buildUp.plus(g.buildUp)
		}
	}
	slices.SortStableFunc(joined, func(a, b *group) int { return cmp.Compare(b.weight(), a.weight()) })
	return joined
}

// only returns the part of a group that some of its sites make up, or nil.
func (g *group) only(wanted func(*site) bool) *group {
	part := &group{key: g.key, growth: g.growth}
	for _, at := range g.sites {
		if wanted(at) {
			part.sites, part.released = append(part.sites, at), part.released+at.Released
			part.Level = plus(part.Level, snapshot.Level{Objects: at.Live, Bytes: at.Usage.Outstanding})
		}
	}
	if part.processes = processesOf(part.sites); part.processes == 0 {
		return nil
	}
	return part
}

func processesOf(sites []*site) int {
	processes := map[*subject]bool{}
	for _, at := range sites {
		processes[at.process] = true
	}
	return len(processes)
}

func (g *group) site() *site { return g.sites[0] }

// stake is what the group holds or, if that is more, had gained.
func (g *group) stake() snapshot.Level {
	if g.growth != nil && g.growth.gain.Objects > g.Objects {
		return g.growth.gain
	}
	return g.Level
}

// weight ranks handles among bytes, by roughly what the heavier of them pin.
func (g *group) weight() uint64 {
	const perHandle, perContext = 1 << 20, 64 << 20
	switch level := g.stake(); {
	case g.site().Role == events.RoleContext && level.Objects > uint64(g.processes): // every program needs one
		return level.Objects * perContext
	case level.Bytes == 0:
		return level.Objects * perHandle
	default:
		return level.Bytes
	}
}

// pilesUpContexts reports whether one stack has left several contexts, which may well outweigh a peak.
func (g *group) pilesUpContexts(peak uint64) bool {
	const several = 3
	many := func(at *site) bool { return at.Role == events.RoleContext && at.Live >= several }
	return g.weight() >= peak && slices.ContainsFunc(g.sites, many)
}

// foremost keeps the first few groups with bytes and as many without, so that
// neither sort of leak crowds out the other.
func foremost(groups []*group, wanted func(*group) bool) (kept []*group, others int) {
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
			others++
		}
	}
	return kept, others
}
