package stream

import (
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
)

// Gate keeps the events of a trace that may yet fail to start from a sink, which
// would act on them. They wait until open is called, and are lost if it never is.
func Gate(sink Sink) (gated Sink, open func()) {
	var mutex sync.Mutex
	var waiting []events.Event
	opened := false
	gated = func(batch []events.Event) {
		mutex.Lock()
		defer mutex.Unlock()
		if opened {
			sink(batch)
		} else {
			waiting = append(waiting, batch...)
		}
	}
	return gated, func() {
		mutex.Lock()
		defer mutex.Unlock()
		if len(waiting) > 0 {
			sink(waiting)
		}
		waiting, opened = nil, true
	}
}
