package index

import (
	"math/rand/v2"
	"testing"
)

func TestAgreesWithAMapDespiteCollisions(t *testing.T) {
	// Few hashes, at the very end of the table, make long runs that wrap around.
	hash := func(slot uint32) uint32 { return ^(slot % 13) }
	random := rand.New(rand.NewPCG(1, 2))
	var table Table
	present := map[uint32]bool{}
	for range 20000 {
		slot := 1 + random.Uint32N(100)
		if found := table.Find(hash(slot), func(s uint32) bool { return s == slot }); (found == slot) != present[slot] {
			t.Fatalf("slot %d: found %d, present %t", slot, found, present[slot])
		}
		if present[slot] = !present[slot]; present[slot] {
			table.Insert(hash(slot), slot)
		} else {
			table.Remove(hash(slot), slot)
		}
	}
}
