package loader

import (
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

func TestAnOrphanKeepsTheAncestorsOfItsBirth(t *testing.T) {
	const launcher, init = 100, 1
	l, last := lineage{}, launcher+3*procs.MaxAncestors
	for child := launcher + 1; child <= last; child++ {
		l.born(child, child-1)
	}
	if got := l.ancestors(launcher+2, []int{init}); !slices.Equal(got, []int{launcher + 1, launcher}) {
		t.Errorf("an orphan's are %v", got)
	}
	if got := l.ancestors(launcher+1, []int{launcher, init}); !slices.Equal(got, []int{launcher, init}) {
		t.Errorf("a child's are %v", got)
	}
	if got := l.ancestors(last, nil); len(got) > procs.MaxAncestors || got[0] != last-1 || got[len(got)-1] != launcher {
		t.Errorf("at the end of a long line they are %v", got)
	}
}
