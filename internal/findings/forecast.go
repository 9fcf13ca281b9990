package findings

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// untilFull is a sentence to append. It is empty unless the pace is steady, and once the memory has run out.
func (g *growth) untilFull() string {
	at := g.sites[0]
	s := at.process
	known := s.device(at.Device)
	if known == nil || !g.steady || !at.isMemory() || s.ranOut() {
		return ""
	}
	room, name := *known, s.deviceName(at.Device)
	if s.Exited {
		// The exit has given its share back.
		room.Memory.Outstanding += s.ByDevice[at.Device].Peak
	}
	for _, pool := range s.Pools {
		if at.Tier != snapshot.TierInside || pool.Name != at.Pool || pool.Device != at.Device || pool.InUse == nil {
			continue
		}
		// The pool's free blocks are used up first.
		reserved := max(pool.Reserved, pool.ReservedAtPeak)
		room.TotalBytes += min(room.TotalBytes, reserved-min(reserved, pool.InUse.Peak))
		if s.isPreallocated(&pool) {
			room, name = snapshot.Device{Memory: snapshot.Usage{Outstanding: pool.InUse.Peak}}, poolName(pool.Name)
			room.TotalBytes = reserved
		}
	}
	left := room.FullAtRate(60 * g.perSecond)
	if left == nil {
		return ""
	}
	return fmt.Sprintf(" At this rate %s %s full in about %s.", name, s.tense("is", "would have been"), words.Roughly(*left))
}

// isPreallocated is true of XLA's pool where it took all that it may in one piece, as it does by default.
func (s *subject) isPreallocated(pool *snapshot.Pool) bool {
	var segments uint64
	for _, at := range s.sites {
		if at.Reserves == pool.Name && at.Device == pool.Device {
			segments += at.Created
		}
	}
	return pool.Name == "xla" && segments <= 1 && pool.ReservedPeak >= 1<<30
}
