package findings

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// waitsForCollector reports whether most of a site's objects were freed by a garbage
// collector, and many were there at once, or a few again and again.
func (s *site) waitsForCollector() bool {
	const few, many = 3, 8
	most, collected := s.Trend.Last.Peak.Objects, s.collected.Objects
	return s.isMemory() && s.Reserves == "" && (most >= many && collected >= most/2 || most >= few && collected >= 3*most)
}

func (q *inquiry) collectedLate() (findings []ranked) {
	groups, _ := foremost(q.groups, func(g *group) bool { return slices.ContainsFunc(g.sites, (*site).waitsForCollector) })
	for _, g := range groups {
		g = g.only((*site).waitsForCollector)
		var most snapshot.Level
		for _, at := range g.sites {
			most = plus(most, at.Trend.Last.Peak)
		}
		at := g.site()
		f := newFinding(snapshot.FindingCollectedLate, nil, at, q.standingOf(most.Bytes, 10), most.Bytes)
		f.Summary = fmt.Sprintf("Garbage from %s%s waits for the collector, which frees it in bursts: up to %s had piled up, "+
			"of %s each. Nothing is lost for good.",
			at.place(), q.among(g.sites), q.holding(at, most), byteCount(float64(most.Bytes/most.Objects)))
		f.Advice = "Release each one when it has been used: the collector does not know how full the device is."
		if at.Origin.Python {
			f.Advice = "They sit in a reference cycle. Break it, with weakref or by clearing the attribute, " +
				"or release each one when it has been used."
		}
		findings = append(findings, f)
	}
	return findings
}
