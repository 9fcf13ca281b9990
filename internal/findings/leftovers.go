package findings

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// isLeftOver reports whether a process exited with objects that no runtime or framework keeps on purpose.
func (s *site) isLeftOver() bool {
	return s.process.Exited && s.Live > 0 && s.Tier != snapshot.TierInside && s.process.reliable() && !s.expected()
}

func (q *inquiry) heldAtExit() (findings []ranked) {
	var left []*group
	var total uint64
	for _, g := range q.groups {
		if g = g.only((*site).isLeftOver); g != nil && (g.Bytes > 0 || g.Objects > g.released) {
			left, total = append(left, g), total+g.Bytes
		}
	}
	left, others := foremost(left, func(*group) bool { return true })
	for _, g := range left {
		at, rank := g.site(), minor
		switch few := g.Objects < fewestObjects*uint64(g.processes); {
		case g.Bytes > 0 && total >= q.peak/3 && g.Bytes >= total/10 || q.peak == 0 && !few || g.pilesUpContexts(q.peak):
			rank = manyLeftover
		case few && g.Bytes <= q.peak/100:
			rank = trifle
		}
		var made uint64
		for _, at := range g.sites {
			made += at.Created
		}
		f := newFinding(snapshot.FindingHeldAtExit, nil, at, rank, g.Bytes)
		f.Summary = fmt.Sprintf("Held at exit: %s from %s%s", q.holding(at, g.Level), at.place(), q.among(g.sites))
		if at.Reserves != "" {
			f.Summary = fmt.Sprintf("Held at exit: %s that %s took at %s%s", q.size(g.Bytes), poolName(at.Reserves), at.place(),
				q.among(g.sites))
		} else if made > g.Objects {
			f.Summary += ", of " + words.Grouped(made) + " made"
		}
		f.Summary += "."
		if f.Advice = "Release what " + at.LineLabel + " makes, unless it is meant to stay to the end."; len(at.frames) == 0 {
			f.Advice = at.stackAdvice()
		}
		findings = append(findings, f)
	}
	if others > 0 {
		findings[len(findings)-1].Summary += fmt.Sprintf(" The same goes for %s.", words.Count(others, "smaller line"))
	}
	return findings
}
