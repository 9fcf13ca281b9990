package loader

import (
	"errors"
	"testing"
	"time"
)

func TestOneUsersFilesCannotHoldUpAnothers(t *testing.T) {
	const greedy, hung, modest = 1000, 1001, 1002
	e := &examiner{rationed: true, accounts: map[uint32]*account{}}
	e.charge(greedy, time.Hour, 0)
	e.charge(0, time.Hour, 0)
	e.charge(hung, 0, maxStuckPerUser)
	e.charge(modest, time.Second, 0)
	for uid, want := range map[uint32]error{greedy: errRationSpent, hung: errStuck, modest: nil, 0: nil} {
		if got := e.admit(uid); !errors.Is(got, want) {
			t.Errorf("user %d gets %v, want %v", uid, got, want)
		}
	}
	if e.charge(hung, 0, -1); e.admit(hung) != nil {
		t.Error("a user stays locked out after a file has answered")
	}
}
