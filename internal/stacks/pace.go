package stacks

import (
	"time"

	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
)

const (
	// restFactor is how many times as long as one stack took we then do without.
	restFactor = 4
	// stall is longer than any stack takes, unless a file system holds it up.
	stall = time.Second
)

// pace keeps new stacks to a fifth of the time while calls are piling up. It never
// refuses them all, since learning them is what ends a flood of samples.
type pace struct{ smallAfter, largeAfter time.Time }

func (p *pace) admits(now time.Time, size uint64) bool {
	if size >= capture.LargeAllocation {
		return !now.Before(p.largeAfter)
	}
	return !now.Before(p.smallAfter)
}

func (p *pace) spent(began, ended time.Time) {
	took := ended.Sub(began)
	if p.smallAfter = ended.Add(restFactor * took); took > stall {
		p.largeAfter = p.smallAfter
	}
}
