package loader

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// lineage remembers whom processes were born of, by host PID, since the kernel gives an
// orphan another parent. A nil one remembers nothing.
type lineage map[int][]int

func (l lineage) born(child, parent int) {
	if l == nil {
		return
	}
	chain := append([]int{parent}, l[parent]...)
	if len(chain) > procs.MaxAncestors { // the oldest is the one that a selection names
		chain = slices.Delete(chain, procs.MaxAncestors-1, len(chain)-1)
	}
	l[child] = chain
}

// ancestors puts those by birth in place of the first of the present ones.
func (l lineage) ancestors(pid int, present []int) []int {
	byBirth := l[pid]
	if len(byBirth) == 0 {
		return present
	}
	if at := slices.Index(present, byBirth[len(byBirth)-1]); at >= 0 {
		return slices.Concat(byBirth, present[at+1:])
	}
	return byBirth
}
