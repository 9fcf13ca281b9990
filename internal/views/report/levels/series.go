// Package levels follows how much memory is held over time, for timelines.
package levels

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Point is a level that lasts until the next point.
type Point struct {
	At    time.Duration
	Bytes uint64
}

// Series is in the order of time.
type Series []Point

// thinned keeps, of each span of time, the lowest, the highest and the last point,
// so that no spike is lost. It reuses the series' memory.
func (s Series) thinned(span time.Duration) Series {
	kept := s[:0]
	for start := 0; start < len(s); {
		low, high, last := start, start, start
		for last+1 < len(s) && s[last+1].At/span == s[start].At/span {
			last++
			if s[last].Bytes < s[low].Bytes {
				low = last
			}
			if s[last].Bytes > s[high].Bytes {
				high = last
			}
		}
		for _, i := range slices.Compact([]int{min(low, high), max(low, high), last}) {
			kept = append(kept, s[i])
		}
		start = last + 1
	}
	return kept
}

// Thin cuts all series alike until they have at most limit points together, or
// one span each. It returns the span that it came to, starting from the one given.
func Thin(all []*Series, limit int, span time.Duration) time.Duration {
	for span = max(span, 1); ; span *= 2 {
		var points int
		var end time.Duration
		for _, s := range all {
			if *s = s.thinned(span); len(*s) > 0 {
				points, end = points+len(*s), max(end, (*s)[len(*s)-1].At)
			}
		}
		if points <= limit || span > end/2 {
			return span
		}
	}
}

// After puts before the series what a ledger's coarser timeline says of earlier
// times, as for a stream that starts with a checkpoint. The result is a copy.
func (s Series) After(timeline snapshot.Timeline, until time.Duration) Series {
	var joined Series
	for i, point := range timeline {
		if point.Start >= until {
			break
		}
		end := until
		if i+1 < len(timeline) {
			end = min(end, timeline[i+1].Start)
		}
		joined = joined.with(Point{point.Start, point.Max}).with(Point{point.Start + (end-point.Start)/2, point.Last})
	}
	for _, point := range s {
		joined = joined.with(point)
	}
	return joined
}

// with adds a point, if it is a change.
func (s Series) with(point Point) Series {
	if len(s) > 0 && s[len(s)-1].Bytes == point.Bytes {
		return s
	}
	return append(s, point)
}
