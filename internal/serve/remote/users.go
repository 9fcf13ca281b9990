package remote

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	// Work for a user is paid off at restFactor times its length, which keeps each user to a tenth
	// of a core. A user who owes more than allowedDebt waits.
	restFactor  = 10
	allowedDebt = 5 * time.Second
	// minCost bounds the rate of requests that take no time.
	minCost = time.Millisecond
)

// users limits what each user's viewers can take from the server.
type users struct {
	// filtering is held while a dump is narrowed, which takes as much memory as the server's books.
	filtering sync.Mutex

	mu    sync.Mutex
	byUID map[uint32]*user
}

type user struct {
	uid uint32
	// turn is held from before a user's wait to the end of the work.
	turn sync.Mutex
	// These are guarded by users.mu.
	viewers int
	paidAt  time.Time
}

func newUsers() *users { return &users{byUID: map[uint32]*user{}} }

func (us *users) join(uid uint32) (*user, error) {
	us.mu.Lock()
	defer us.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(us.byUID, func(_ uint32, u *user) bool { return u.viewers == 0 && u.paidAt.Before(now) })
	u := us.byUID[uid]
	if u == nil {
		u = &user{uid: uid}
		us.byUID[uid] = u
	}
	if u.viewers >= maxViewersOfUser {
		return nil, fmt.Errorf("you already have %d viewers, which is the limit for one user: close one", maxViewersOfUser)
	}
	u.viewers++
	return u, nil
}

func (us *users) leave(u *user) {
	us.mu.Lock()
	defer us.mu.Unlock()
	u.viewers--
}

// inTurn does work for a user, once their earlier work is nearly paid off.
func (us *users) inTurn(ctx context.Context, u *user, work func()) {
	u.turn.Lock()
	defer u.turn.Unlock()
	sleep(ctx, us.charge(u, 0)-allowedDebt)
	began := time.Now()
	work()
	us.charge(u, max(time.Since(began), minCost))
}

// charge returns how long the user's debt now lasts.
func (us *users) charge(u *user, cost time.Duration) time.Duration {
	us.mu.Lock()
	defer us.mu.Unlock()
	debt := max(time.Until(u.paidAt), 0) + restFactor*cost
	u.paidAt = time.Now().Add(debt)
	return debt
}
