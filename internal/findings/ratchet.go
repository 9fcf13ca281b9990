package findings

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// outgrown returns the site of a group that ratchets, and what its largest block made needless.
func (g *group) outgrown() (at *site, bytes uint64) {
	for _, candidate := range g.sites {
		t := &candidate.Trend
		if !candidate.isRatchet() || t.Last.At < candidate.process.view.Since {
			continue
		}
		// Layers of growing width are loaded in one go.
		if needless := t.Last.Floor.Bytes - min(t.LargestSize, t.Last.Floor.Bytes); needless > bytes &&
			candidate.occasions() >= fewestRises {
			at, bytes = candidate, needless
		}
	}
	return at, bytes
}

func (s *site) occasions() int {
	return len(climb(risesOf(&s.Trend, s.Trend.Last.Floor, objectsOf)).occasions())
}

func (q *inquiry) ratchets() (findings []ranked) {
	groups, _ := foremost(q.groups, func(g *group) bool { at, _ := g.outgrown(); return at != nil })
	for _, g := range groups {
		at, needless := g.outgrown()
		t := &at.Trend
		f := newFinding(snapshot.FindingRatchet, nil, at, q.standingOf(needless, 10), needless)
		if g.growth != nil {
			f.Bytes = max(needless, g.growth.gain.Bytes)
		}
		f.Summary = fmt.Sprintf("A pool ratchets up at %s%s: it took %s ever larger blocks, from %s to %s, "+
			"and kept those that it had outgrown. "+
			"It held %s where %s would do.", at.place(), q.among([]*site{at}), words.Grouped(t.Records+1),
			byteCount(float64(t.FirstSize)), byteCount(float64(t.LargestSize)), q.size(t.Last.Floor.Bytes),
			byteCount(float64(t.LargestSize)))
		f.Advice = "If the smaller blocks are no longer used, free each when a larger one replaces it, " +
			"or ask for the largest size first."
		findings = append(findings, f)
	}
	return findings
}

// isRatchet reports whether a site keeps asking for more, and keeps what it had.
func (s *site) isRatchet() bool {
	const fewestRecords = 3
	t := &s.Trend
	return s.Tier != snapshot.TierInside && s.Reserves == "" &&
		t.Records >= fewestRecords && t.Records >= t.Last.Created/2 && t.Last.Floor.Objects > t.Records
}
