// Package garbage keeps a flood's garbage from doubling our memory, as it would by Go's default.
package garbage

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// softLimit, with the program's code and the kernel's rings, stays under 256 MiB.
	softLimit = 160 << 20
	// Beyond it the heap may pass what is live by an eighth, so that the collector never thrashes.
	headroomDivisor = 8
	// Far beyond it, time matters more: what is live above this may double.
	largeHeap = 192 << 20
	// runtimeBytes allows for the runtime's stacks and tables, which count against the limit too.
	runtimeBytes = 16 << 20
)

// Bound holds for the rest of the process's life, unless GOMEMLIMIT is set.
var Bound = sync.OnceFunc(func() {
	if os.Getenv("GOMEMLIMIT") == "" {
		adjust(struct{}{})
	}
})

// adjust runs again after each collection.
func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/unused:bytes"}}
	metrics.Read(samples)
	live, fragments := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
	debug.SetMemoryLimit(max(softLimit, live+max(live/headroomDivisor, live-largeHeap)+fragments+runtimeBytes))
	runtime.AddCleanup(new([32]byte), adjust, struct{}{})
}
