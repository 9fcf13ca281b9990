package tracer

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
)

// A stack without an owner would stay in the books for ever, and reach other users' viewers.
func TestStacksThatAreNamedAfterAnExitKeepTheirOwner(t *testing.T) {
	o := owners{live: map[uint32]events.ProcessID{}}
	const last = 5*retiredGeneration + 1
	for serial := uint32(1); serial <= last; serial++ {
		o.live[serial] = events.ProcessID(serial + 100)
		o.retire(serial)
	}
	for _, serial := range []uint32{last, last - retiredGeneration} {
		if got := o.of(serial); got != events.ProcessID(serial+100) {
			t.Errorf("the owner of serial %d is %d", serial, got)
		}
	}
	if kept := len(o.live) + len(o.retired) + len(o.older); kept > 2*retiredGeneration {
		t.Errorf("%d owners are kept", kept)
	}
}
