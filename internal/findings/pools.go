package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// addClosedPools lists the pools that only the stacks tell of.
func (s *subject) addClosedPools() {
	listed := len(s.Pools)
	for _, at := range s.sites {
		if at.Reserves == "" {
			continue
		}
		i := slices.IndexFunc(s.Pools, func(p snapshot.Pool) bool { return p.Name == at.Reserves && p.Device == at.Device })
		if i < 0 {
			i, s.Pools = len(s.Pools), append(s.Pools, snapshot.Pool{Name: at.Reserves, Device: at.Device,
				ReservedKnown: s.Certainty == snapshot.Exact})
		}
		if pool := &s.Pools[i]; i >= listed {
			pool.Reserved += at.Usage.Outstanding
			pool.ReservedPeak = max(pool.Reserved, pool.ReservedPeak+at.AtPeak.Bytes)
		}
	}
}

func (s *subject) watchedPools() (names []string) {
	for _, pool := range s.Pools {
		inside := func(at *site) bool { return at.Tier == snapshot.TierCounted && at.Pool == pool.Name }
		// A runtime's own pool has counted objects, and no segments to see.
		if pool.InUse != nil && !slices.Contains(names, pool.Name) && !slices.ContainsFunc(s.sites, inside) {
			names = append(names, pool.Name)
		}
	}
	return names
}

func olderBlocks(pool string) string {
	return "in use in " + poolName(pool) + " since before it was watched"
}

const freeIn = "free in "

func freeBlocks(pool string) string { return freeIn + poolName(pool) }

func isFreeBlocks(line *snapshot.Line) bool {
	return len(line.Sites) == 0 && strings.HasPrefix(line.Label, freeIn)
}

// closedPools tells of the pools that cannot be seen into, unless their growth has been told.
func (q *inquiry) closedPools() (findings []ranked) {
	var pools []string
	for _, g := range q.groups {
		if pool := g.key.reserves; pool != "" && !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	for _, pool := range pools {
		var largest *site
		var bytes uint64
		grows, mayGrow := false, false
		for _, g := range q.groups {
			for _, at := range g.sites {
				if at.Reserves != pool {
					continue
				}
				bytes, grows, mayGrow = bytes+at.AtPeak.Bytes, grows || at.Grows, mayGrow || at.MayGrow
				if largest == nil || at.AtPeak.Bytes > largest.AtPeak.Bytes {
					largest = at
				}
			}
		}
		if grows || bytes == 0 {
			continue
		}
		f := newFinding(snapshot.FindingFrameworkCache, nil, largest, minor, bytes)
		f.Summary = fmt.Sprintf("%s had taken %s by the peak, and cannot be seen into. "+
			"The lines that made it grow need not be those that use it, "+
			"and part of it may be free.", poolName(pool), q.size(bytes))
		if mayGrow {
			f.Summary += " It went on growing, which a leak would explain, and so would ever larger requests."
		}
		f.Advice = largest.process.closedPoolAdvice(pool)
		findings = append(findings, f)
	}
	return findings
}
