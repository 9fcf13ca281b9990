// Package chart draws timelines and shares as text.
package chart

import (
	"sort"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Window divides the time up to Now into columns.
type Window struct {
	Now, Span time.Duration
	Columns   int
}

func (w Window) step() time.Duration { return max(w.Span/time.Duration(max(w.Columns, 1)), 1) }

// Columns begin at multiples of the step, so that a shape slides and never shimmers.
func (w Window) start(column int) time.Duration {
	return (w.Now/w.step() - time.Duration(w.Columns-1-column)) * w.step()
}

// column returns where a moment lies, which may be outside the window.
func (w Window) column(at time.Duration) int {
	return w.Columns - 1 - int(w.Now/w.step()-at/w.step())
}

// Highs returns the highest value in each column, so that no spike is lost.
func (w Window) Highs(timeline snapshot.Timeline) []uint64 {
	highs := make([]uint64, max(w.Columns, 0))
	from := w.start(0)
	first := max(sort.Search(len(timeline), func(i int) bool { return timeline[i].Start > from })-1, 0)
	for i := first; i < len(timeline); i++ {
		point, last := timeline[i], w.Columns-1
		if i+1 < len(timeline) {
			last = min(last, w.column(max(timeline[i+1].Start-1, point.Start)))
		}
		for column := max(w.column(point.Start), 0); column <= last; column++ {
			highs[column] = max(highs[column], point.Max)
		}
	}
	return highs
}

var eighths = [...]string{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}

// scaled returns value's share of steps. Only 0 gives 0.
func scaled(value, top uint64, steps int) int {
	if value == 0 || top == 0 {
		return 0
	}
	return min(max(int(float64(value)/float64(top)*float64(steps)+0.5), 1), steps)
}
