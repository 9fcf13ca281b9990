package findings

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// atPeak is nil for a process that never held anything.
func (s *subject) atPeak() *snapshot.Breakdown {
	var t tally
	s.tallyPeak(&t, s.Memory.Peak, func(at *site) snapshot.Level { return at.AtPeak })
	if t.bytes == 0 {
		return nil
	}
	return t.breakdown()
}

func (q *inquiry) atJointPeak() *snapshot.Breakdown {
	var t tally
	var explained uint64
	for _, s := range q.subjects {
		if explained += s.AtJointPeak; s.AtJointPeak > 0 || len(s.Pools) > 0 && s.Memory.Peak == 0 {
			s.tallyPeak(&t, s.AtJointPeak, func(at *site) snapshot.Level { return at.AtJointPeak })
		}
	}
	t.addOther("processes that are no longer listed", q.view.Memory.Peak-min(explained, q.view.Memory.Peak))
	if t.bytes == 0 {
		return nil
	}
	return t.breakdown()
}

// tallyPeak adds a process's part of a peak. A pool's segments give way to the blocks
// that were in them when most was in use, if they had room for those.
func (s *subject) tallyPeak(t *tally, total uint64, level func(*site) snapshot.Level) {
	segments := map[string]uint64{}
	for _, at := range s.sites {
		if at.Tier != snapshot.TierCounted {
			continue
		}
		total -= min(total, level(at).Bytes)
		if s.Watches(at.Reserves) {
			segments[at.Reserves] += level(at).Bytes
		} else {
			t.addSite(s.ID, at.Site, level(at))
		}
	}
	t.addOther("made before the recording began", total)
	for _, name := range s.watchedPools() {
		var inUse, unseen, reserved uint64
		late := false
		for _, pool := range s.Pools {
			if pool.Name == name && pool.InUse != nil {
				inUse, unseen, reserved, late = inUse+pool.InUse.Peak, unseen+pool.UnseenAtPeak, reserved+pool.ReservedAtPeak,
					late || pool.Late
			}
		}
		if !late && segments[name] > 0 {
			reserved = segments[name]
		}
		if !late && (inUse > reserved || segments[name] == 0 && s.Memory.Peak >= inUse) {
			t.addOther(poolName(name), segments[name]) // it was fuller at another time
			continue
		}
		for _, at := range s.sites {
			if at.Tier == snapshot.TierInside && at.Pool == name {
				t.addSite(s.ID, at.Site, at.AtPoolPeak)
			}
		}
		t.addOther(olderBlocks(name), unseen)
		t.addOther(freeBlocks(name), max(reserved, segments[name], inUse)-inUse)
	}
}

func (q *inquiry) explainPeak(b *snapshot.Breakdown) []ranked {
	if b == nil || q.view.Since != 0 { // older objects are part of it
		return nil
	}
	at := q.largest(b)
	f := newFinding(snapshot.FindingPeak, q.subjects[0], at, thePeak, b.Bytes)
	f.Held, f.Summary = b, "The peak was "+q.size(b.Bytes)
	if lines := q.mainLines(b, 3, 0); lines != "" {
		f.Summary += ": " + lines
	}
	f.Summary, f.Advice = f.Summary+".", q.lowerAdvice(b)
	if rose := q.mainBuildUp(); rose != nil {
		if f.Summary += " " + q.describeBuildUp(rose); rose.fate == unclear {
			f.Advice = "If " + rose.sites[0].LineLabel + " runs in every step, free what it makes: a longer run would hold more."
		}
	}
	return []ranked{f}
}

// allClear is the sentence that goes before the peak where nothing is amiss. It is empty if anything may be.
func (q *inquiry) allClear(all []ranked) string {
	amiss := func(f ranked) bool { return f.standing != trifle && f.Kind != snapshot.FindingPeak }
	if rose := q.mainBuildUp(); q.view.Moment || slices.ContainsFunc(all, amiss) || rose != nil && rose.fate == unclear {
		return ""
	}
	running := false
	for _, s := range q.subjects {
		unseen := func(gap events.Gap) bool { return gap.Kind != events.GapLateAttach }
		unsure := func(at *site) bool { return at.MayGrow || at.Grows || at.isLeftOver() && at.Usage.Outstanding > 0 }
		if slices.ContainsFunc(s.Gaps, unseen) || slices.ContainsFunc(s.sites, unsure) {
			return ""
		}
		running = running || !s.Exited
	}
	if running || q.certainty != snapshot.Exact {
		return "No growth was seen. "
	}
	return "No leak was found. "
}

// atEnd is what the lines hold now, or held when the program's own work ended.
func (q *inquiry) atEnd() *snapshot.Breakdown {
	var t tally
	for _, s := range q.subjects {
		for _, at := range s.sites {
			if at.isInUse() {
				t.addSite(s.ID, at.Site, at.lingering)
			}
		}
	}
	return t.breakdown()
}
