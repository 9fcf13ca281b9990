package system

import (
	"fmt"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestFloodCostsOnlyItsSource(t *testing.T) {
	const pairs = 20000
	watcher := testrig.Watch(t, "--buffer", "1M", "--no-stacks")
	library := pacedDouble(t)
	flooder := actPaced(t, fmt.Sprintf("load LIB wait churn %d", pairs), library)
	modest := actPaced(t, "load LIB wait alloc 7 churn 10", library)
	stop(t, watcher.Process)
	succeed(t, flooder)
	succeed(t, modest)
	resume(watcher.Process)
	document := watcher.Report(t)

	wantExact(t, only(t, document, modest.PID), books{107, 1007, 1000})
	process := only(t, document, flooder.PID)
	lost := wantGap(t, process, "lost_events", "--buffer").Count
	if seen := process.Memory.Allocations + process.Memory.Frees; lost+seen != 2*pairs || document.LostEvents < lost || !process.Exited {
		t.Errorf("%d calls seen and %d lost (%d in all), want %d together; exited is %t",
			seen, lost, document.LostEvents, 2*pairs, process.Exited)
	}
}

func TestExitsThatFindTheRingFullAreRepaired(t *testing.T) {
	const crowd = 120
	watcher := testrig.Watch(t, "--buffer", "64K", "--no-stacks")
	library := pacedDouble(t)
	var waiting []*testrig.Process
	for range crowd {
		process := actPaced(t, "load LIB alloc 11 say ready wait churn 30", library)
		process.Await(t, "ready")
		waiting = append(waiting, process)
	}
	stop(t, watcher.Process)
	for _, process := range waiting {
		succeed(t, process)
	}
	resume(watcher.Process)
	document := watcher.Report(t)

	for _, process := range waiting {
		listed := only(t, document, process.PID)
		if !listed.Exited {
			t.Errorf("PID %d is still shown as running", process.PID)
		}
		if booksOf(listed) != (books{111, 3011, 3000}) {
			wantGap(t, listed, "lost_events", "--buffer")
		}
	}
	if last := only(t, document, waiting[crowd-1].PID); last.Complete || document.LostEvents == 0 {
		t.Errorf("the ring did not overflow: %+v", last)
	}
}
