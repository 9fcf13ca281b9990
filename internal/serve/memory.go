package serve

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// softLimit, with the program's code and the kernel's rings, stays under 256 MiB.
	softLimit = 160 << 20
	// Beyond it the heap may pass what is live by an eighth, so that the collector never thrashes.
	headroomDivisor = 8
	// runtimeBytes allows for the runtime's stacks and tables, which count against the limit too.
	runtimeBytes = 16 << 20
)

// boundGarbage keeps a flood's garbage from doubling our memory, as it would by Go's default.
func boundGarbage(ctx context.Context) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/unused:bytes"}}
	for {
		metrics.Read(samples)
		live, fragments := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
		debug.SetMemoryLimit(max(softLimit, live+live/headroomDivisor+fragments+runtimeBytes))
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
