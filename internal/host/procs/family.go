package procs

import (
	"slices"

	"github.com/prometheus/procfs"
)

// MaxAncestors bounds a chain of parents.
const MaxAncestors = 64

// Ancestors returns a parent's PID, then its parent's, and so on as far as they can be read.
func Ancestors(parent int) (chain []int) {
	for parent > 0 && len(chain) < MaxAncestors {
		chain = append(chain, parent)
		process, err := procfs.NewProc(parent)
		if err != nil {
			break
		}
		stat, err := process.Stat()
		if err != nil {
			break
		}
		parent = stat.PPID
	}
	return chain
}

// Descendants lists the children of a process, their children and so on, each after its parent.
func Descendants(pid int) []int {
	children := map[int][]int{}
	for _, stat := range everyStat() {
		children[stat.PPID] = append(children[stat.PPID], stat.PID)
	}
	family := []int{pid}
	for i := 0; i < len(family); i++ {
		parent := family[i]
		family = append(family, children[parent]...)
		delete(children, parent) // PIDs reused during the scan could make a loop
	}
	return slices.DeleteFunc(family, func(member int) bool { return member == pid })
}

// everyStat leaves out the processes that end while it reads.
func everyStat() (stats []procfs.ProcStat) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil {
			stats = append(stats, stat)
		}
	}
	return stats
}
