package procs

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestUnknownUserIsANumber(t *testing.T) {
	if got := UserName(3999999999); got != "3999999999" {
		t.Errorf("got %q", got)
	}
}

func TestHungLookupHoldsNobodyForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan struct{})
		var lookups atomic.Int32
		cache := newLookupCache(func(key int) (int, bool) { lookups.Add(1); <-answer; return key + 1, true })
		began := time.Now()
		for key := range 1000 {
			for range 2 {
				if _, found := cache.get(key); found {
					t.Fatal("found before the answer")
				}
			}
		}
		if waited := time.Since(began); waited != maxPending*patience || lookups.Load() != maxPending {
			t.Errorf("waited %v for %d look-ups", waited, lookups.Load())
		}
		close(answer)
		synctest.Wait()
		if value, found := cache.get(3); !found || value != 4 || lookups.Load() != maxPending {
			t.Errorf("the late answer was not kept: %d, %v", value, found)
		}
	})
}

func TestMissingNameIsLookedUpAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lookups := 0
		cache := newLookupCache(func(int) (int, bool) { lookups++; return 0, lookups > 1 })
		cache.get(1)
		if _, found := cache.get(1); found {
			t.Error("looked up again at once")
		}
		time.Sleep(missingLifetime + time.Second)
		if _, found := cache.get(1); !found {
			t.Error("never looked up again")
		}
		for key := range 3 * maxCached {
			cache.get(key)
		}
		if len(cache.entries) > maxCached {
			t.Errorf("%d entries", len(cache.entries))
		}
	})
}
