package stream

import (
	"sync"

	"github.com/gpumemtop/gpumemtop/events"
)

// Withhold keeps the events of a trace that may yet fail to start from a sink, which
// would act on them. They wait until open is called, and are lost if it never is.
func Withhold(sink Sink) (withheld Sink, open func()) {
	var mutex sync.Mutex
	var waiting []events.Event
	opened := false
	withheld = func(batch []events.Event) {
		mutex.Lock()
		defer mutex.Unlock()
		if opened {
			sink(batch)
		} else {
			waiting = append(waiting, batch...)
		}
	}
	return withheld, func() {
		mutex.Lock()
		defer mutex.Unlock()
		if len(waiting) > 0 {
			sink(waiting)
		}
		waiting, opened = nil, true
	}
}
