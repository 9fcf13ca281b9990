package ledger

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

type datedGap struct {
	events.Gap
	last time.Duration
}

// The signs from which the ledger infers that it missed a free.
const (
	handleReused = "a live handle was given out again, so its free was missed"
	poolShrank   = "a pool has less in use than its known blocks, so a free was missed"
)

func isInferred(gap events.Gap) bool { return gap.Detail == handleReused || gap.Detail == poolShrank }

// gapList has one gap of each kind, with the first detail that was given. A loss that the source
// reports takes the place of those inferred: it has their cause, and has counted them.
type gapList []datedGap

func (l *gapList) add(now time.Duration, gap events.Gap) {
	gap.Kind, gap.Detail, gap.Remedy = events.GapKind(clip(string(gap.Kind))), clip(gap.Detail), clip(gap.Remedy)
	i := slices.IndexFunc(*l, func(known datedGap) bool { return known.Kind == gap.Kind })
	if i < 0 && len(*l) >= maxGapKinds && gap.Kind != events.GapTableFull {
		l.add(now, events.Gap{Kind: events.GapTableFull, Count: 1, Detail: "too many kinds of gap"})
		return
	}
	if i < 0 {
		*l = append(*l, datedGap{gap, now})
		return
	}
	known := &(*l)[i]
	known.last = max(known.last, now)
	switch {
	case isInferred(known.Gap) == isInferred(gap):
		if known.Count += gap.Count; known.Detail == "" {
			known.Detail, known.Remedy = gap.Detail, gap.Remedy
		}
	case isInferred(known.Gap):
		known.Gap = gap
	}
}

func (l *gapList) addAll(other gapList) {
	for _, gap := range other {
		l.add(gap.last, gap.Gap)
	}
}

func (l gapList) has(kind events.GapKind) bool {
	return slices.ContainsFunc(l, func(gap datedGap) bool { return gap.Kind == kind })
}

// lostEvents counts those that the source reported.
func (l gapList) lostEvents() uint64 {
	for _, gap := range l {
		if gap.Kind == events.GapLostEvents && !isInferred(gap.Gap) {
			return gap.Count
		}
	}
	return 0
}

func (l gapList) hidesFrees() bool {
	return slices.ContainsFunc(l, func(gap datedGap) bool { return !gap.Kind.OnlyHides() })
}

func (l gapList) undated() (gaps []events.Gap) {
	for _, gap := range l {
		gaps = append(gaps, gap.Gap)
	}
	return gaps
}

func (b *Books) reportGap(id events.ProcessID, gap events.Gap) {
	if gap.Kind == events.GapLostEvents {
		b.lostEvents += gap.Count
	}
	if id == 0 {
		b.gaps.add(b.now, gap)
	} else if p := b.process(id); p != nil {
		p.gaps.add(b.now, gap)
	}
}

func (b *Books) addGap(p *process, kind events.GapKind, detail string) {
	p.gaps.add(b.now, events.Gap{Kind: kind, Count: 1, Detail: detail})
}

// overflow marks a process for which one of the ledger's fixed limits was reached.
func (b *Books) overflow(p *process, detail string) { b.addGap(p, events.GapTableFull, detail) }

// outOfRoom is overflow for the limits that a budget lowers.
func (b *Books) outOfRoom(p *process, detail string) {
	if b.limits == b.ceiling {
		b.overflow(p, detail)
	} else {
		b.addGap(p, events.GapLowMemory, detail)
	}
}
