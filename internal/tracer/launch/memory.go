package launch

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// cgroupShare is the part of the job's memory limit that our books may take.
	cgroupShare = 32
	// roomyLimit is the limit from which the books' own bounds are the tighter ones.
	roomyLimit = 64 << 30
	// tightGCPercent keeps garbage to a quarter of what is live.
	tightGCPercent = 25
)

// MemoryBudget returns how many bytes the books of a command may take, where it shares
// a cgroup with us that has little.
func MemoryBudget() (bytes uint64, tight bool) {
	limit, err := memlimit.FromCgroup()
	return limit / cgroupShare, err == nil && limit < roomyLimit
}

// backlogBudget is for calls that wait for the books, and 0 where memory is not tight.
func backlogBudget() uint64 {
	if books, tight := MemoryBudget(); tight {
		return 2 * books
	}
	return 0
}

// yieldMemory keeps our garbage small in a tight cgroup, and makes us the kernel's first choice
// when memory runs out. Processes that we start afterwards would be so too.
func yieldMemory() {
	if _, tight := MemoryBudget(); tight {
		debug.SetGCPercent(tightGCPercent)
	}
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // some sandboxes lack it
}
