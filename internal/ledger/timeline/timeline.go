// Package timeline keeps the history of one figure in bounded room. Old spans
// merge into wider ones, but keep their extremes.
package timeline

import (
	"math/bits"
	"sort"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// grain is the narrowest span, about 8 ms. Widths are powers of two, so that
// spans nest.
const grain = 1 << 23

// Span sums up the changes from Start to End. The figure then stays at Last.
type Span struct {
	Start, End     time.Duration
	Min, Max, Last uint64
}

// Timeline is a figure's history. The zero value has been 0 for ever.
type Timeline struct {
	Past    []Span
	Current Span // its End is 0 until the first Record
}

// Record notes the figure's new value, and keeps at most room spans.
func (t *Timeline) Record(now time.Duration, value uint64, room int) {
	if !t.Extend(now, value) {
		t.open(now, value, room)
	}
}

// Extend is Record for when the current span is still open, and reports whether it
// was. Unlike Record, it is small enough to be inlined.
func (t *Timeline) Extend(now time.Duration, value uint64) bool {
	span := &t.Current
	if now >= span.End {
		return false
	}
	span.Last = value
	if value < span.Min {
		span.Min = value
	} else if value > span.Max {
		span.Max = value
	}
	return true
}

func (t *Timeline) open(now time.Duration, value uint64, room int) {
	if t.Current.End != 0 {
		t.Past = append(t.Past, t.Current)
	}
	if len(t.Past) >= room {
		for detail := time.Duration(room / 4); len(t.Past) > room*3/4 && detail > 0; detail = detail * 3 / 4 {
			t.merge(now, detail)
		}
	}
	t.Current = Span{Start: now, End: now&^(grain-1) + grain, Min: value, Max: value, Last: value}
}

// merge joins neighbours into spans no wider than their age divided by detail.
func (t *Timeline) merge(now, detail time.Duration) {
	kept := t.Past[:1]
	for _, next := range t.Past[1:] {
		last := &kept[len(kept)-1]
		shift := bits.Len64(uint64((now-next.End)/detail) >> 1)
		if last.Start>>shift != (next.End-1)>>shift {
			kept = append(kept, next)
			continue
		}
		last.End, last.Min, last.Max, last.Last = next.End, min(last.Min, next.Min), max(last.Max, next.Max), next.Last
	}
	t.Past = kept
}

func (t *Timeline) len() int {
	if t.Current.End == 0 {
		return 0
	}
	return len(t.Past) + 1
}

func (t *Timeline) span(i int) *Span {
	if i < len(t.Past) {
		return &t.Past[i]
	}
	return &t.Current
}

// Points returns the history up to now. A flat point follows each span that
// ends before the next begins, or a spike would seem to last until then.
func (t *Timeline) Points(now time.Duration) snapshot.Timeline {
	count := t.len()
	if count == 0 {
		return nil
	}
	flatAfter := func(i int) bool {
		span, next := t.span(i), now
		if i+1 < count {
			next = t.span(i + 1).Start
		}
		return span.Min != span.Max && next-span.End >= span.End-span.Start
	}
	total := count
	for i := range count {
		if flatAfter(i) {
			total++
		}
	}
	points := make(snapshot.Timeline, 0, total)
	for i := range count {
		span := t.span(i)
		points = append(points, snapshot.Point{Start: span.Start, Min: span.Min, Max: span.Max, Last: span.Last})
		if flatAfter(i) {
			points = append(points, snapshot.Point{Start: span.End, Min: span.Last, Max: span.Last, Last: span.Last})
		}
	}
	return points
}

// Range returns the lowest and highest value from one time to another.
func (t *Timeline) Range(from, to time.Duration) (low, high uint64) {
	count := t.len()
	first := sort.Search(count, func(i int) bool { return t.span(i).End > from })
	switch {
	case first < count && t.span(first).Start <= from:
		low = t.span(first).Min
	case first > 0:
		low, high = t.span(first-1).Last, t.span(first-1).Last
	}
	for i := first; i < count && t.span(i).Start <= to; i++ {
		low, high = min(low, t.span(i).Min), max(high, t.span(i).Max)
	}
	return low, high
}

// Growth returns the recent trend in units a minute, and whether the figure has
// risen throughout. It follows the floor, so a sawtooth has no trend, and takes
// the median of three slopes, so one step has none either.
func (t *Timeline) Growth(now time.Duration) (perMinute float64, steady bool) {
	if t.len() == 0 {
		return 0, false
	}
	age := now - t.span(0).Start
	if age < time.Second {
		return 0, false
	}
	perMinute, steady = t.slope(now, min(age, time.Minute))
	if perMinute == 0 && age > time.Minute {
		// A slow leak may take no step within a quarter of a minute.
		if slow, steady := t.slope(now, min(age, 10*time.Minute)); steady {
			return slow, true
		}
	}
	return perMinute, steady
}

func (t *Timeline) slope(now, window time.Duration) (perMinute float64, steady bool) {
	quarter := window / 4
	var floors [4]float64
	for i := range floors {
		from := now - window + time.Duration(i)*quarter
		low, _ := t.Range(from, from+quarter)
		floors[i] = float64(low)
	}
	a, b, c := floors[1]-floors[0], floors[2]-floors[1], floors[3]-floors[2]
	median := max(min(a, b), min(max(a, b), c))
	if median*c <= 0 {
		return 0, false // it has stopped or turned
	}
	return median / quarter.Minutes(), min(a, b, c) > 0
}
