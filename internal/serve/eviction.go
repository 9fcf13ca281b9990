package serve

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
)

const maxDumps = 100

var errWouldEvict = errors.New("a failure of this kind takes no other dump's room, and the folder is full")

type storedDump struct {
	remote.Dump
	bytes int64
}

// isMinor is true where the program went on, or where memory is not known to have run out.
func (d storedDump) isMinor() bool { return d.Cause != remote.OutOfMemory && d.Cause != "" }

// evictions returns which of the stored dumps, oldest first, must go for a fresh one to fit.
// Minor ones go first, and a minor one displaces only its own user's minor ones. Within each
// rank, the user who takes most loses their oldest.
func evictions(stored []storedDump, fresh storedDump, maxBytes int64) (evicted []storedDump, err error) {
	for stored = slices.Clone(stored); ; {
		total, shares := fresh.bytes, map[owner]float64{}
		for _, dump := range append(slices.Clip(stored), fresh) {
			shares[ownerOf(dump.UID)] += float64(dump.bytes)/float64(maxBytes) + 1.0/maxDumps
		}
		for _, dump := range stored {
			total += dump.bytes
		}
		if total <= maxBytes && len(stored) < maxDumps {
			return evicted, nil
		}
		candidates := slices.DeleteFunc(slices.Clone(stored), func(dump storedDump) bool {
			return !dump.isMinor() || fresh.isMinor() && ownerOf(dump.UID) != ownerOf(fresh.UID)
		})
		if len(candidates) == 0 && !fresh.isMinor() {
			candidates = stored
		}
		if len(candidates) == 0 {
			return nil, errWouldEvict
		}
		victim := slices.MaxFunc(candidates, func(a, b storedDump) int {
			return cmp.Compare(shares[ownerOf(a.UID)], shares[ownerOf(b.UID)])
		})
		evicted = append(evicted, victim)
		stored = slices.DeleteFunc(stored, func(dump storedDump) bool { return dump.Name == victim.Name })
	}
}
