package shared

import (
	"errors"
	"slices"
	"sync/atomic"
	"unsafe"
)

var errNoRoom = errors.New("the table is full or closed")

// entry is a link in the chain of a bucket. Links are indexes plus one.
type entry[Key, Value any] struct {
	version atomic.Uint32 // odd while the entry is valid
	next    atomic.Uint32
	key     Key // of whole 64-bit words
	value   Value
}

// table is a hash table that other processes read without a lock.
type table[Key comparable, Value any] struct {
	guard   *queue
	heads   []atomic.Uint32
	entries []entry[Key, Value]

	links    map[Key]uint32
	chains   map[uint64][]uint32 // by bucket, the head last
	versions []uint32            // of the entries used so far
	free     []uint32
}

func newTable[Key comparable, Value any](guard *queue, heads []atomic.Uint32, entries []entry[Key, Value]) *table[Key, Value] {
	return &table[Key, Value]{guard: guard, heads: heads, entries: entries, links: map[Key]uint32{}, chains: map[uint64][]uint32{}}
}

func (t *table[Key, Value]) Capacity() int { return len(t.entries) }

// bucket hashes as stack_mix does.
func (t *table[Key, Value]) bucket(key *Key) uint64 {
	var hash uint64
	for _, word := range unsafe.Slice((*uint64)(unsafe.Pointer(key)), unsafe.Sizeof(*key)/8) {
		hash = (hash ^ word) * 0x9e3779b97f4a7c15
		hash ^= hash >> 29
	}
	return hash % uint64(len(t.heads))
}

func (t *table[Key, Value]) Put(key *Key, value *Value) error {
	t.guard.mutex.Lock()
	defer t.guard.mutex.Unlock()
	t.remove(*key)
	if len(t.free) == 0 && len(t.versions) < len(t.entries) {
		t.versions = append(t.versions, 0)
		t.free = append(t.free, uint32(len(t.versions)))
	}
	if len(t.free) == 0 || t.guard.closed {
		return errNoRoom
	}
	link, bucket := t.free[0], t.bucket(key)
	t.free = t.free[1:]
	added, chain := &t.entries[link-1], t.chains[bucket]
	added.key, added.value = *key, *value
	added.next.Store(head(chain))
	t.advance(link)
	t.heads[bucket].Store(link)
	t.links[*key], t.chains[bucket] = link, append(chain, link)
	return nil
}

func (t *table[Key, Value]) Delete(keys []Key) {
	t.guard.mutex.Lock()
	defer t.guard.mutex.Unlock()
	for _, key := range keys {
		t.remove(key)
	}
}

func (t *table[Key, Value]) remove(key Key) {
	link := t.links[key]
	if link == 0 || t.guard.closed {
		return
	}
	bucket := t.bucket(&key)
	chain := t.chains[bucket]
	at := slices.Index(chain, link)
	if at == len(chain)-1 {
		t.heads[bucket].Store(head(chain[:at]))
	} else {
		t.entries[chain[at+1]-1].next.Store(head(chain[:at]))
	}
	t.advance(link)
	delete(t.links, key)
	t.chains[bucket], t.free = slices.Delete(chain, at, at+1), append(t.free, link)
}

func (t *table[Key, Value]) advance(link uint32) {
	t.versions[link-1]++
	t.entries[link-1].version.Store(t.versions[link-1])
}

func head(chain []uint32) uint32 {
	if len(chain) == 0 {
		return 0
	}
	return chain[len(chain)-1]
}
