package perthread

import "testing"

func TestBusyThreadOutlastsManyOthers(t *testing.T) {
	var state State[int]
	*state.Of(0), *state.Of(1) = 7, 8
	for thread := uint32(2); thread < 200_000; thread++ {
		if *state.Of(thread) != 0 || *state.Of(0) != 7 {
			t.Fatalf("thread %d and thread 0 have the states %d and %d", thread, *state.Of(thread), *state.Of(0))
		}
	}
	if *state.Of(1) != 0 {
		t.Error("the thread that was unseen for longest is not forgotten")
	}
}
