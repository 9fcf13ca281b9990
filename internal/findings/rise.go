package findings

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// This file is the rule for growth that docs/leaks.md states. It goes by the
// program's progress, the number of objects that it has made, so that neither a
// pause nor a slow machine changes a verdict.
const (
	fewestRises   = 4
	fewestObjects = 8
	// Rises closer than this, with nothing freed between them, are one burst of set-up.
	burst = 2 * time.Millisecond
	// A rise over a small part of a long run counts once it has lasted this long.
	longRise = time.Minute
)

// measure picks the objects or the bytes of a level.
type measure func(snapshot.Level) uint64

func objectsOf(l snapshot.Level) uint64 { return l.Objects }
func bytesOf(l snapshot.Level) uint64   { return l.Bytes }

// rise is one step up of a floor: the least that a site holds from some moment on.
type rise struct {
	at                 time.Duration
	progress, turnover uint64
	gain               snapshot.Level
	// peakBefore is the site's highest level before the rise. dip is how far it fell
	// again from a trough at this step, which a leak never does.
	peakBefore, dip uint64
}

// risesOf returns the steps of a site's floor, given what it holds in the end.
func risesOf(trend *snapshot.Trend, final snapshot.Level, of measure) []rise {
	steps := trend.Steps
	// Where objects come and go, the latest may be about to go, so it is left out.
	if neverFreed(trend) {
		steps = append(slices.Clone(steps), trend.Last)
	}
	var rises []rise
	floor, dip := final, uint64(0)
	for i := len(steps) - 1; i > 0; i-- {
		step, before := &steps[i], &steps[i-1]
		floor = lower(floor, step.Floor)
		if of(step.Floor) < of(before.Floor) {
			dip = max(dip, of(step.Floor)-of(floor))
		}
		if below := lower(floor, before.Floor); of(below) < of(floor) {
			gain := snapshot.Level{Objects: floor.Objects - below.Objects, Bytes: floor.Bytes - below.Bytes}
			r := rise{step.At, step.Progress, step.Turnover, gain, of(before.Peak), dip}
			if step.Created-before.Created == 1 {
				r.at, r.progress, r.turnover = before.At, before.Progress, before.Turnover // that very object stayed
			}
			rises, dip = append(rises, r), 0
		}
	}
	slices.Reverse(rises)
	return rises
}

func byProgress(a, b rise) int { return cmp.Compare(a.progress, b.progress) }

func neverFreed(trend *snapshot.Trend) bool { return trend.Last.Floor.Objects == trend.Last.Created }

func lower(a, b snapshot.Level) snapshot.Level {
	return snapshot.Level{Objects: min(a.Objects, b.Objects), Bytes: min(a.Bytes, b.Bytes)}
}

func plus(a, b snapshot.Level) snapshot.Level {
	return snapshot.Level{Objects: a.Objects + b.Objects, Bytes: a.Bytes + b.Bytes}
}

// climb is some rises, oldest first. It is never empty.
type climb []rise

func (c climb) first() *rise        { return &c[0] }
func (c climb) last() *rise         { return &c[len(c)-1] }
func (c climb) length() uint64      { return c.last().progress - c.first().progress }
func (c climb) span() time.Duration { return c.last().at - c.first().at }

func (c climb) gain() (sum snapshot.Level) {
	for i := range c {
		sum = plus(sum, c[i].gain)
	}
	return sum
}

// occasions joins the rises of each burst.
func (c climb) occasions() (joined climb) {
	for i, r := range c {
		if i == 0 || r.at-c[i-1].at >= burst || r.turnover > c[i-1].turnover {
			joined = append(joined, r)
		} else {
			joined.last().gain = plus(joined.last().gain, r.gain)
		}
	}
	return joined
}

// hasOtherWork reports whether more was freed meanwhile than the event or staging buffer that a load has for each piece.
func (c climb) hasOtherWork() bool {
	return c.last().turnover-c.first().turnover > 3*c[1:].gain().Objects/2
}

// longestRest returns the most progress between two rises, and the rise that ended it.
func (c climb) longestRest() (rest uint64, endedBy int) {
	for i := 1; i < len(c); i++ {
		if between := c[i].progress - c[i-1].progress; between > rest {
			rest, endedBy = between, i
		}
	}
	return rest, endedBy
}

// longestPause returns the most time between two rises.
func (c climb) longestPause() (pause time.Duration) {
	for i := 1; i < len(c); i++ {
		pause = max(pause, c[i].at-c[i-1].at)
	}
	return pause
}

// course is what the rule is told of a site or line, beside its rises.
type course struct {
	of measure
	// peak is its highest level, and lastMade the progress at its latest creation.
	peak, lastMade uint64
	end            uint64 // the process's progress in the end
	occasions      int    // the fewest that count
}

// growthIn returns the rises that amount to growth, or nil. They may begin after a set-up.
func (k course) growthIn(rises climb) climb {
	if len(rises) < k.occasions {
		return nil
	}
	if k.grows(rises) {
		return rises
	}
	if rest, next := rises.longestRest(); rest > rises.length()/3 {
		return k.growthIn(rises[next:])
	}
	// After a set-up with no rest behind it, the pace must be beyond doubt.
	const plenty = 12
	later := rises[slices.IndexFunc(rises, func(r rise) bool { return r.progress >= rises.first().progress+rises.length()/4 }):]
	if len(later) >= plenty && later.occasions().centre(k.of) > 0.45 && k.grows(later) {
		return later
	}
	return nil
}

func (k course) grows(c climb) bool {
	rest, _ := c.longestRest()
	gain, last := k.of(c.gain()), c.last().progress
	deepest := slices.MaxFunc(c, func(a, b rise) int { return cmp.Compare(a.dip, b.dip) }).dip
	switch {
	case len(c.occasions()) < k.occasions:
		return false
	case k.peak < c.first().peakBefore+gain/2 || deepest > gain/16:
		return false // one more tooth of a saw, or a level that wanders
	case rest > c.length()*2/3 || c.occasions().fades(k.of):
		return false // a warm-up, or a cache that is filling up
	case k.lastMade > last+2*rest:
		return false // the line went on working, and kept no more
	}
	return k.end <= last+c.length() && (c.length() >= k.end/8 || c.span() >= longRise)
}

// centre is where between the first and the last rise the others lie, from 0 to 1.
// At an even pace that is a half.
func (c climb) centre(of measure) float64 {
	var moment, mass float64
	for i := 1; i < len(c)-1; i++ {
		gain := float64(of(c[i].gain))
		moment, mass = moment+gain*float64(c[i].progress-c.first().progress), mass+gain
	}
	return moment / mass / float64(c.length())
}

// fades reports whether the pace slackens, by more than chance explains.
func (c climb) fades(of measure) bool {
	return c.centre(of) < 0.5-max(0.08, 0.36/math.Sqrt(float64(len(c))))
}

// rate returns the gain in a second. The first rise only marks the start.
func (c climb) rate(of measure) float64 { return float64(of(c[1:].gain())) / c.span().Seconds() }

// steady reports whether the clock, too, shows an even pace, so that it can be projected.
func (c climb) steady(of measure) bool {
	middle := c.first().at + c.span()/2
	var earlier uint64
	for i := 1; i < len(c); i++ {
		if c[i].at <= middle {
			earlier += of(c[i].gain)
		}
	}
	share := float64(earlier) / float64(of(c[1:].gain()))
	return c.span() >= time.Second && c.longestPause() <= c.span()/4 && share > 0.35 && share < 0.65
}
