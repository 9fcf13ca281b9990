package tracer

import "testing"

func TestAProcessThatNeverAnswersIsAskedOnce(t *testing.T) {
	never := make(chan int)
	defer close(never)
	stuck := false
	if got := ask(0, &stuck, func() int { return 7 }); got != 7 || stuck {
		t.Errorf("a prompt answer gave %d, and stuck is %t", got, stuck)
	}
	if got := ask(0, &stuck, func() int { return <-never }); got != 0 || !stuck {
		t.Errorf("no answer gave %d, and stuck is %t", got, stuck)
	}
	if got := ask(0, &stuck, func() int { return 7 }); got != 0 {
		t.Error("it was asked again")
	}
}
