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

// gapList has one gap of each kind, with the first detail that was given.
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
	known.Count += gap.Count
	known.last = max(known.last, now)
	if known.Detail == "" {
		known.Detail, known.Remedy = gap.Detail, gap.Remedy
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
