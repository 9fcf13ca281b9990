package ledger

import (
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const (
	trendSteps = 32
	// trendMemory is how long the newer half of the steps may last before the older
	// half is dropped, not thinned, so that a leak that starts late still shows.
	trendMemory = time.Hour
)

// trend follows a site by its creations, not by the clock, so it has the same
// detail in a run of a second as in one of a day.
type trend struct {
	stride, left           uint64 // creations in a step, and still to come in this one
	current                snapshot.TrendStep
	lastAt                 time.Duration
	lastPace               pace
	lastLevel              snapshot.Level
	records                uint64
	firstSize, largestSize uint64
	past                   []snapshot.TrendStep
}

func (s *site) level() snapshot.Level {
	return snapshot.Level{Objects: s.live, Bytes: s.usage.Outstanding}
}

func (s *site) peak() snapshot.Level {
	return snapshot.Level{Objects: s.peakLive, Bytes: s.usage.Peak}
}

func lower(a, b snapshot.Level) snapshot.Level {
	return snapshot.Level{Objects: min(a.Objects, b.Objects), Bytes: min(a.Bytes, b.Bytes)}
}

func (s *site) step(at time.Duration, pace pace, floor snapshot.Level) snapshot.TrendStep {
	return snapshot.TrendStep{At: at, Progress: pace.progress, Turnover: pace.turnover, Created: s.created, Peak: s.peak(),
		Floor: floor}
}

func (s *site) beforeCreation(now time.Duration, pace pace, size uint64) {
	t := &s.trend
	if t.left == 0 {
		if s.created == 0 {
			t.stride, t.firstSize, t.largestSize = 1, size, size
		} else {
			t.closeStep(now)
		}
		t.left = t.stride
		t.current = s.step(now, pace, s.level())
	}
	t.left--
	t.current.Floor = lower(t.current.Floor, s.level())
	if size > t.largestSize {
		t.largestSize = size
		t.records++
	}
}

func (s *site) afterCreation(now time.Duration, pace pace) {
	s.peakLive = max(s.peakLive, s.live)
	s.trend.lastAt, s.trend.lastPace, s.trend.lastLevel = now, pace, s.level()
}

func (t *trend) closeStep(now time.Duration) {
	if t.past = append(t.past, t.current); len(t.past) < trendSteps {
		return
	}
	const half = trendSteps / 2
	if now-t.past[half].At > trendMemory {
		copy(t.past, t.past[half:])
	} else {
		for i := range half {
			step := t.past[2*i]
			step.Floor = lower(step.Floor, t.past[2*i+1].Floor)
			t.past[i] = step
		}
		t.stride *= 2
	}
	t.past = t.past[:half]
}

func (s *site) viewTrend() snapshot.Trend {
	t := &s.trend
	return snapshot.Trend{
		Steps:   append(t.past[:len(t.past):len(t.past)], t.current),
		Last:    s.step(t.lastAt, t.lastPace, t.lastLevel),
		Now:     s.level(),
		Records: t.records, FirstSize: t.firstSize, LargestSize: t.largestSize,
	}
}
