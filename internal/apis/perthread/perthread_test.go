package perthread

import "testing"

func TestBusyThreadOutlastsManyOthers(t *testing.T) {
	var state State[int]
	*state.Of(0), *state.Of(1) = 7, 8
	for thread := uint32(2); thread < 5*generation; thread++ {
		if *state.Of(thread) != 0 || *state.Of(0) != 7 {
			t.Fatalf("thread %d and thread 0 have the states %d and %d", thread, *state.Of(thread), *state.Of(0))
		}
	}
	if kept := len(state.recent) + len(state.older); kept > 2*generation || *state.Of(1) != 0 {
		t.Errorf("%d threads are kept, and the oldest has the state %d", kept, *state.Of(1))
	}
}
