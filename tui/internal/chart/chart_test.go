package chart

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestASpikeShowsAtEveryZoom(t *testing.T) {
	const now = 30 * time.Hour
	at := now - 100*time.Millisecond
	timeline := snapshot.Timeline{{Max: 10}, {Start: at, Max: 900}, {Start: at + time.Millisecond, Max: 10}}
	for _, span := range []time.Duration{250 * time.Millisecond, time.Minute, 24 * time.Hour} {
		highs := Window{Now: now, Span: span, Columns: 72}.Highs(timeline)
		spikes := len(slices.DeleteFunc(slices.Clone(highs), func(high uint64) bool { return high == 10 }))
		if slices.Max(highs) != 900 || spikes > 2 {
			t.Errorf("over %v: %v", span, highs)
		}
	}
}

func TestHighs(t *testing.T) {
	timeline := snapshot.Timeline{
		{Start: 1500 * time.Millisecond, Max: 1},
		{Start: 3 * time.Second, Max: 5},
		{Start: 4 * time.Second, Max: 2},
	}
	got := Window{Now: 5200 * time.Millisecond, Span: 8 * time.Second, Columns: 8}.Highs(timeline)
	if want := []uint64{0, 0, 0, 1, 1, 5, 2, 2}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSparkline(t *testing.T) {
	window := Window{Now: 3 * time.Second, Span: 4 * time.Second, Columns: 4}
	for want, levels := range map[string][3]uint64{" ▁▃▆": {100, 140, 200}, " ▁▁▁": {7, 7, 7}, " ▁▂▁": {1000, 1001, 1000}} {
		timeline := snapshot.Timeline{
			{Start: time.Second, Max: levels[0]},
			{Start: 2 * time.Second, Max: levels[1]},
			{Start: 3 * time.Second, Max: levels[2]},
		}
		if got := Sparkline(timeline, window); got != want {
			t.Errorf("%v is %q, want %q", levels, got, want)
		}
	}
}

func TestBar(t *testing.T) {
	for want, amounts := range map[string][2]uint64{"#####::...": {50, 20}, "#:........": {1, 1}, "..........": {}, "##########": {500, 5}} {
		if got := Bar(10, 100, ".", Part{Amount: amounts[0], Glyph: "#"}, Part{Amount: amounts[1], Glyph: ":"}).String(); got != want {
			t.Errorf("%v is %q, want %q", amounts, got, want)
		}
	}
}

func TestCeiling(t *testing.T) {
	for n, want := range map[uint64]uint64{192: 200, 801: 1024, 59 << 30: 64 << 30, 80 << 30: 80 << 30, math.MaxUint64 - 1: math.MaxUint64} {
		if got := ceiling(n); got != want {
			t.Errorf("ceiling(%d) = %d, want %d", n, got, want)
		}
	}
}
