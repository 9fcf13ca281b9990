package tracer

import (
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/host/safefile"
)

// askPatience is short, since the whole stream waits.
const askPatience = time.Second

// ask reads something about a process from /proc. That waits for the process's
// address space, which one that hangs in a driver may never let go of. The answer
// is then the zero value, and stuck is set so that it costs the stream only once.
func ask[T any](pid int, stuck *bool, read func() T) (answer T) {
	if *stuck {
		return answer
	}
	answer, err := safefile.WaitAtMost(askPatience, procs.Owner(pid), func() (T, error) { return read(), nil }, nil)
	*stuck = err != nil
	return answer
}
