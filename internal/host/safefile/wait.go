// Package safefile opens and reads files that other users control. Such a file may be a
// FIFO or a link out of a container, and its file system may never answer.
package safefile

import (
	"errors"
	"sync"
	"time"
)

const (
	// Patience is how long a file system may take to answer.
	Patience = 3 * time.Second
	// Brief is the wait for a user who has a call hanging already, and for what is not worth more.
	Brief = 200 * time.Millisecond
	// Each call that hangs holds one of our threads.
	maxHungPerUser = 32
	maxHung        = 4096
)

// ErrHung says that a file system did not answer in time.
var ErrHung = errors.New("a file system does not answer")

// ledger counts the calls that were given up and have not returned.
type ledger struct {
	mutex  sync.Mutex
	byUser map[uint32]int
	total  int
}

var hung = ledger{byUser: map[uint32]int{}}

// patience is 0 for a user who may hang no more threads.
func (l *ledger) patience(user uint32) time.Duration {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	switch own := l.byUser[user]; {
	case own >= maxHungPerUser || l.total >= maxHung && user != 0:
		return 0
	case own > 0:
		return Brief
	}
	return Patience
}

func (l *ledger) add(user uint32, calls int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.total += calls
	if l.byUser[user] += calls; l.byUser[user] == 0 {
		delete(l.byUser, user)
	}
}

// Wait runs work on a user's behalf, and returns ErrHung if it takes too long. If it
// finishes after all, late gets its outcome; late may be nil. Work that hangs counts
// against that user alone.
func Wait[T any](user uint32, work func() (T, error), late func(T, error)) (T, error) {
	return WaitAtMost(Patience, user, work, late)
}

// WaitAtMost is Wait with less patience.
func WaitAtMost[T any](limit time.Duration, user uint32, work func() (T, error), late func(T, error)) (result T, err error) {
	if limit = min(limit, hung.patience(user)); limit == 0 {
		return result, ErrHung
	}
	type outcome struct {
		result T
		err    error
	}
	done, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		result, err := work()
		select {
		case done <- outcome{result, err}:
		case <-abandoned:
			hung.add(user, -1)
			if late != nil {
				late(result, err)
			}
		}
	}()
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case out := <-done:
		return out.result, out.err
	case <-timer.C:
		hung.add(user, 1)
		close(abandoned)
		return result, ErrHung
	}
}
