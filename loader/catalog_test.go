package loader

import (
	"errors"
	"testing"
	"time"
)

func TestOneUsersProgramsCannotHoldUpAnothers(t *testing.T) {
	const greedy, modest = 1000, 1001
	inAnHour := time.Now().Add(time.Hour)
	r := rations{greedy: inAnHour, 0: inAnHour, modest: time.Now().Add(time.Second)}
	for uid, want := range map[uint32]error{greedy: errRationSpent, modest: nil, 0: nil} {
		ran := false
		if got := r.spend(uid, func() error { ran = true; return nil }); !errors.Is(got, want) || ran != (want == nil) {
			t.Errorf("user %d gets %v, want %v; the work ran: %t", uid, got, want, ran)
		}
	}
}
