package procs

import (
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
)

const (
	maxCached = 4096
	// maxPending bounds the goroutines that a dead name service or mount can hold.
	maxPending = 16
	// patience is the longest that anyone waits for one look-up.
	patience = safefile.Brief
	// An answer is looked up again after these times: names change, and appear late.
	foundLifetime   = 10 * time.Minute
	missingLifetime = 5 * time.Second
)

// lookupCache remembers the answers of a look-up that may be slow or never end.
type lookupCache[K comparable, V any] struct {
	lookup func(K) (V, bool)

	mu      sync.Mutex
	entries map[K]*cacheEntry[V]
	pending int
}

type cacheEntry[V any] struct {
	value     V
	found     bool
	expires   time.Time
	done      chan struct{} // nil unless a look-up is under way
	waitUntil time.Time
}

func newLookupCache[K comparable, V any](lookup func(K) (V, bool)) *lookupCache[K, V] {
	return &lookupCache[K, V]{lookup: lookup, entries: map[K]*cacheEntry[V]{}}
}

// get returns the latest answer. One that comes too late serves later callers.
func (c *lookupCache[K, V]) get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.entry(key)
	if entry.done == nil && time.Now().After(entry.expires) && c.pending < maxPending {
		c.pending++
		entry.done, entry.waitUntil = make(chan struct{}), time.Now().Add(patience)
		go c.refresh(key, entry)
	}
	if done, wait := entry.done, time.Until(entry.waitUntil); done != nil && !entry.found && wait > 0 {
		c.mu.Unlock()
		select {
		case <-done:
		case <-time.After(wait):
		}
		c.mu.Lock()
	}
	return entry.value, entry.found
}

func (c *lookupCache[K, V]) entry(key K) *cacheEntry[V] {
	if c.entries[key] == nil {
		if len(c.entries) >= maxCached {
			clear(c.entries)
		}
		c.entries[key] = &cacheEntry[V]{}
	}
	return c.entries[key]
}

func (c *lookupCache[K, V]) refresh(key K, entry *cacheEntry[V]) {
	value, found := c.lookup(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	entry.expires = time.Now().Add(missingLifetime)
	if found {
		entry.value, entry.found, entry.expires = value, true, time.Now().Add(foundLifetime)
	}
	close(entry.done)
	entry.done = nil
	c.pending--
}
