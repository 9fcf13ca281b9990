package stacks

import (
	"testing"
	"time"
)

func TestInAHurryOnlyAStallCostsLargeAllocationsTheirStacks(t *testing.T) {
	for _, test := range []struct {
		took, later  time.Duration
		small, large bool
	}{
		{time.Millisecond, 3 * time.Millisecond, false, true},
		{time.Millisecond, 4 * time.Millisecond, true, true},
		{5 * time.Second, 19 * time.Second, false, false},
		{5 * time.Second, 20 * time.Second, true, true},
	} {
		var p pace
		ended := time.Now()
		p.spent(ended.Add(-test.took), ended)
		now := ended.Add(test.later)
		if small, large := p.admits(now, 64), p.admits(now, 1<<20); small != test.small || large != test.large {
			t.Errorf("%+v: got %v and %v", test, small, large)
		}
	}
}
