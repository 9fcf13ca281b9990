// Package index is a hash table that finds a slot number by its key's hash. The
// caller keeps the keys, so an entry takes 8 bytes where a map's would take 24.
package index

import (
	"math/bits"
	"math/rand/v2"
)

// The seeds keep a crafted recording from piling its keys into one run. Nothing
// iterates over a Table, so they reach no result.
var seed, multiplier = rand.Uint64(), rand.Uint64() | 1

// Hash mixes a handle with the type that it belongs to.
func Hash(class uint8, handle uint64) uint32 {
	high, low := bits.Mul64(handle^seed, multiplier)
	high, low = bits.Mul64(high^low^uint64(class), 0x9e3779b97f4a7c15)
	return uint32(high ^ low)
}

type entry struct{ hash, slot uint32 }

// Table maps hashes to slots above 0, by linear probing. The zero value is empty.
type Table struct {
	entries []entry
	count   int
}

// Find returns the slot with this hash that matches, or 0.
func (t *Table) Find(hash uint32, matches func(slot uint32) bool) uint32 {
	mask := uint32(len(t.entries) - 1)
	for i := hash; t.count > 0 && t.entries[i&mask].slot != 0; i++ {
		if e := t.entries[i&mask]; e.hash == hash && matches(e.slot) {
			return e.slot
		}
	}
	return 0
}

// Insert adds a slot that is not in the table.
func (t *Table) Insert(hash, slot uint32) {
	if t.count++; 2*t.count > len(t.entries) {
		old := t.entries
		t.entries = make([]entry, max(8, 2*len(old)))
		for _, e := range old {
			if e.slot != 0 {
				t.place(e)
			}
		}
	}
	t.place(entry{hash, slot})
}

func (t *Table) place(e entry) {
	mask := uint32(len(t.entries) - 1)
	i := e.hash & mask
	for t.entries[i].slot != 0 {
		i = (i + 1) & mask
	}
	t.entries[i] = e
}

// Remove takes out a slot that is in the table. It closes the hole, so that
// lookups do not slow down with age.
func (t *Table) Remove(hash, slot uint32) {
	mask := uint32(len(t.entries) - 1)
	hole := hash & mask
	for t.entries[hole].slot != slot {
		hole = (hole + 1) & mask
	}
	for i := (hole + 1) & mask; t.entries[i].slot != 0; i = (i + 1) & mask {
		if displacement := (i - t.entries[i].hash) & mask; displacement >= (i-hole)&mask {
			t.entries[hole], hole = t.entries[i], i
		}
	}
	t.entries[hole] = entry{}
	t.count--
}
