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
	gap.Kind, gap.Detail = events.GapKind(clip(string(gap.Kind))), clip(gap.Detail)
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
		known.Detail = gap.Detail
	}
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

func isLoss(kind events.GapKind) bool {
	return kind == events.GapLostEvents || kind == events.GapTableFull
}

// gapsOf returns a process's own gaps with those of the whole trace, and the
// time of the latest loss. A loss cannot concern a process that started after it.
func (b *Books) gapsOf(p *process) (gaps []events.Gap, lostAt time.Duration) {
	all := slices.Clone(p.gaps)
	for _, gap := range b.gaps {
		if !isLoss(gap.Kind) || b.start.Time.IsZero() || !p.identity.Started.After(b.start.Time.Add(gap.last)) {
			all.add(gap.last, gap.Gap)
		}
	}
	for _, gap := range all {
		gaps = append(gaps, gap.Gap)
		if isLoss(gap.Kind) {
			lostAt = max(lostAt, gap.last)
		}
	}
	return gaps, lostAt
}
