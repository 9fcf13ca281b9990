package levels

import (
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestThinningKeepsExtremesAndTheLastLevel(t *testing.T) {
	series := Series{{0, 5}, {1, 9}, {2, 4}, {3, 1}, {4, 6}, {5, 3}, {10, 7}, {11, 8}}
	if got, want := series.thinned(10), (Series{{1, 9}, {3, 1}, {5, 3}, {10, 7}, {11, 8}}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestALongHistoryIsBoundedAndKeepsItsSpike(t *testing.T) {
	const rounds, spikeRound = maxPoints / 4, 1234
	history := NewHistory(monitor.New())
	for round := range rounds {
		at, size := time.Duration(round)*time.Millisecond, uint64(100+round%7)
		if round == spikeRound {
			size = 1 << 30
		}
		history.Apply([]events.Event{
			{Time: at, Op: events.OpCreate, Process: 1, Handle: 1, Size: size, Kind: events.KindDevice},
			{Time: at + 1, Op: events.OpRelease, Process: 1, Handle: 1},
		})
	}
	series := history.Series(Key{Process: 1}, nil, 0)
	if history.points > maxPoints || len(series) >= 2*rounds ||
		!slices.Contains(series, Point{spikeRound * time.Millisecond, 1 << 30}) {
		t.Errorf("%d points in all and %d in the series, which must still have its spike", history.points, len(series))
	}
}

func TestADriverLineFallsWhenItsProcessIsNoLongerNamed(t *testing.T) {
	history := NewHistory(monitor.New())
	history.Apply([]events.Event{
		{Time: 1, Detail: &events.DriverSample{Uses: []events.DriverUse{{Process: 1, Device: 1, Bytes: 5},
			{Process: 1, Device: 2, Bytes: 6}}}},
		{Time: 2, Detail: &events.DriverSample{}},
	})
	if got := history.Series(Key{Process: 1, Driver: true}, nil, 2); !slices.Equal(got, Series{{1, 11}, {2, 0}}) {
		t.Error(got)
	}
}

func TestWhatCameBeforeACheckpointIsTakenFromTheLedger(t *testing.T) {
	timeline := snapshot.Timeline{{Start: 0, Max: 9, Last: 2}, {Start: 10, Max: 2, Last: 2}, {Start: 20, Max: 4, Last: 4}}
	if got := (Series{{21, 4}}).After(timeline, 20); !slices.Equal(got, Series{{0, 9}, {5, 2}, {21, 4}}) {
		t.Error(got)
	}
}
