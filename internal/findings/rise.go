package findings

import (
	"sort"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// sample is a stretch of some figure's course.
type sample struct {
	at       time.Duration
	progress uint64
	floor    uint64 // the lowest within the stretch
	peak     uint64 // the highest before it
}

// course is judged by what survives: each floor is lowered to the lowest that
// follows it, which turns a sawtooth into a flat line.
type course struct {
	samples []sample
	steps   []int // how many times the floor has risen by each sample
	last    int   // the sample at which it last rose
	// exact is set for a count of objects. Bytes also wander as sizes vary, and must
	// clear the highest of the first half to be rising.
	exact bool
}

func newCourse(samples []sample, final uint64) course {
	c := course{samples: samples, steps: make([]int, len(samples))}
	for i := len(samples) - 1; i >= 0; i-- {
		final = min(final, samples[i].floor)
		samples[i].floor = final
	}
	for i := 1; i < len(samples); i++ {
		c.steps[i] = c.steps[i-1]
		if samples[i].floor > samples[i-1].floor {
			c.steps[i]++
			c.last = i
		}
	}
	return c
}

func timelineCourse(timeline snapshot.Timeline) course {
	samples := make([]sample, len(timeline))
	var peak, final uint64
	for i, point := range timeline {
		samples[i] = sample{at: point.Start, floor: point.Min, peak: peak}
		peak, final = max(peak, point.Max), point.Last
	}
	return newCourse(samples, final)
}

// rise is a part of a course throughout which the floor went up.
type rise struct {
	from, to sample
	steps    int
}

func (r rise) span() time.Duration { return r.to.at - r.from.at }
func (r rise) amount() uint64      { return r.to.floor - r.from.floor }

// findRise returns the longest steady rise that ends where the floor last rose,
// and starts at a time that usable accepts.
func (c course) findRise(usable func(time.Duration) bool) (rise, bool) {
	const (
		fewestSteps = 4
		// A shorter rise counts only if it is a good part of the whole.
		longSpan = 5 * time.Second
	)
	whole := true
	for first := 0; first < c.last && c.steps[c.last]-c.steps[first] >= fewestSteps; first++ {
		r := rise{c.samples[first], c.samples[c.last], c.steps[c.last] - c.steps[first]}
		if !usable(r.from.at) {
			continue
		}
		newGround := r.to.floor > r.from.peak+r.amount()/2 // unlike one more tooth of a saw
		if !c.exact {
			middle := sort.Search(c.last, func(i int) bool { return c.samples[i].at > r.from.at+r.span()/2 })
			newGround = newGround && r.to.floor > c.samples[middle].peak+r.amount()/8
		}
		weighty := whole || r.span() >= longSpan || r.amount() >= r.to.floor/4
		if newGround && weighty && steady(c.samples[first:c.last+1]) {
			return r, true
		}
		whole = false
	}
	return rise{}, false
}

// riseSince returns the rise from a time on, steady or not, if it is more than one step.
func (c course) riseSince(at time.Duration) (rise, bool) {
	first := sort.Search(c.last, func(i int) bool { return c.samples[i].at >= at })
	if first == c.last {
		return rise{}, false
	}
	r := rise{c.samples[first], c.samples[c.last], c.steps[c.last] - c.steps[first]}
	return r, r.steps > 1
}

// steady judges by the clock or, since a busy machine distorts that, by the
// process's progress, provided that no single pause takes up much of the time.
func steady(window []sample) bool {
	hiccup := max(100*time.Millisecond, (window[len(window)-1].at-window[0].at)*2/5)
	if risesInEachQuarter(window, func(s sample) uint64 { return uint64(s.at) }) {
		return true
	}
	for i := 1; i < len(window); i++ {
		if window[i].at-window[i-1].at > hiccup {
			return false
		}
	}
	return risesInEachQuarter(window, func(s sample) uint64 { return s.progress })
}

func risesInEachQuarter(window []sample, position func(sample) uint64) bool {
	first, last := window[0], window[len(window)-1]
	length, share := position(last)-position(first), (last.floor-first.floor)/16
	previous := first.floor
	for quarter := uint64(1); quarter <= 4; quarter++ {
		edge := position(last) - length/4*(4-quarter)
		reached := sort.Search(len(window), func(i int) bool { return position(window[i]) > edge })
		floor := window[max(reached-1, 0)].floor
		if floor-previous < max(share, 1) {
			return false
		}
		previous = floor
	}
	return true
}

// pause is how long a rise may rest before it counts as a warm-up that has ended.
func (r rise) pause() time.Duration {
	return max(r.span()/4, r.span()/time.Duration(r.steps)*5/2)
}
