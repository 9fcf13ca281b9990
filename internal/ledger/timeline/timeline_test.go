package timeline

import (
	"math"
	"testing"
	"time"
)

func TestAMonthFitsAndKeepsItsSpikeInPlace(t *testing.T) {
	const room, month, spikeAt = 192, 30 * 24 * time.Hour, 29 * 24 * time.Hour
	var line Timeline
	for now := time.Duration(0); now <= month; now += time.Minute {
		if now == spikeAt {
			line.Record(now, 1000, room)
		}
		line.Record(now+time.Millisecond, 10, room)
		if len(line.Past) > room {
			t.Fatalf("%d spans", len(line.Past))
		}
	}
	for _, span := range [][3]time.Duration{{0, spikeAt - 8*time.Hour, 10}, {spikeAt, spikeAt, 1000},
		{spikeAt + 8*time.Hour, month, 10}} {
		if _, high := line.Range(span[0], span[1]); high != uint64(span[2]) {
			t.Errorf("the highest from %v to %v is %d", span[0], span[1], high)
		}
	}
	if points := line.Points(month); month-points[len(points)-5].Start > 5*time.Minute {
		t.Errorf("the latest points have lost their detail: %v", points[len(points)-5:])
	}
}

func TestASpikeDoesNotLastUntilTheNextChange(t *testing.T) {
	var line Timeline
	line.Record(time.Second, 1000, 16)
	line.Record(time.Second+time.Microsecond, 0, 16)
	points := line.Points(time.Minute)
	if len(points) != 2 || points[0].Max != 1000 || points[1].Max != 0 || points[1].Start > time.Second+grain {
		t.Errorf("points: %v", points)
	}
}

func TestGrowth(t *testing.T) {
	for name, test := range map[string]struct {
		value func(second uint64) uint64
		want  float64
	}{
		"leak":      {func(s uint64) uint64 { return 100 * s }, 6000},
		"slow leak": {func(s uint64) uint64 { return 100 * (s / 50) }, 120},
		"sawtooth":  {func(s uint64) uint64 { return 100 * (s % 7) }, 0},
		"one step":  {func(s uint64) uint64 { return 100 * (s / 870) }, 0},
		"plateau":   {func(s uint64) uint64 { return 100 * min(s, 30) }, 0},
	} {
		var line Timeline
		for second := range uint64(900) {
			line.Record(time.Duration(second)*time.Second, test.value(second), 192)
		}
		if got, steady := line.Growth(900 * time.Second); math.Abs(got-test.want) > test.want/8 || steady != (test.want > 0) {
			t.Errorf("%s: %v a minute, steady %t; want %v", name, got, steady, test.want)
		}
	}
}
