package ledger

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// This file alone says how sure the figures of a process, a device and the whole are.

func isLoss(kind events.GapKind) bool {
	return kind == events.GapLostEvents || kind == events.GapTableFull
}

// ownGaps adds the gap that no event gives, unless another says why no call was seen.
func (b *Books) ownGaps(p *process) gapList {
	if p.traced || len(p.driver.uses) == 0 || len(p.gaps) > 0 {
		return p.gaps
	}
	return gapList{{events.Gap{Kind: events.GapUntraced, Count: 1, Detail: "only the driver knows of it"}, p.driver.namedAt}}
}

// concerns reports whether a gap of the trace as a whole is one of a process too.
// A loss cannot concern a process that started after it.
func (b *Books) concerns(gap *datedGap, p *process) bool {
	return !isLoss(gap.Kind) || b.start.Time.IsZero() || !p.identity.Started.After(b.start.Time.Add(gap.last))
}

// gapsOf returns a process's own gaps with those of the whole trace.
func (b *Books) gapsOf(p *process) gapList {
	all := slices.Clone(b.ownGaps(p))
	for i := range b.gaps {
		if gap := &b.gaps[i]; b.concerns(gap, p) {
			all.add(gap.last, gap.Gap)
		}
	}
	return all
}

func (l gapList) lostAt() (at time.Duration) {
	for _, gap := range l {
		if isLoss(gap.Kind) {
			at = max(at, gap.last)
		}
	}
	return at
}

// mayUse is false only for a process that is known to be on other devices.
func (p *process) mayUse(device events.DeviceID) bool {
	if len(p.byDevice)+len(p.driver.uses) == 0 {
		return true
	}
	return p.share(device) != nil || slices.ContainsFunc(p.driver.uses, func(use deviceUse) bool { return use.device == device })
}

// doubt is how sure a sum over processes is.
type doubt struct {
	gaps      []events.Gap
	certainty snapshot.Certainty
	live      snapshot.Certainty // of the part of the processes that have not exited
}

// doubtful lists the processes that any sum may be unsure of.
func (b *Books) doubtful() (found []*process) {
	for _, p := range b.processes {
		if p.listed() && len(b.gaps)+len(b.ownGaps(p)) > 0 {
			found = append(found, p)
		}
	}
	return found
}

func (b *Books) doubtOver(processes []*process, counts func(*process) bool) (d doubt) {
	all := slices.Clone(b.gaps)
	all.addAll(b.jointGaps)
	for _, p := range processes {
		if !counts(p) {
			continue
		}
		all.addAll(b.ownGaps(p))
		if !p.exited {
			d.live = max(d.live, snapshot.CertaintyOf(b.gapsOf(p).undated()))
		}
	}
	d.gaps = all.undated()
	d.certainty = snapshot.CertaintyOf(d.gaps)
	return d
}
