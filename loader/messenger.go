package loader

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// messenger lets the other goroutines speak to the handler, in the order of the stream.
type messenger struct {
	queue *backlog
	to    *deliverer
}

func (m messenger) gap(process source.Process, gap events.Gap, list bool) {
	gap.Count = 1
	m.queue.post(func() { m.to.handler.Gap(process, gap, list) })
}

func (m messenger) losses(process source.Process, losses probes.BpfLosses) {
	m.queue.post(func() { m.to.countLosses(process, losses) })
}

func (m messenger) end(serial uint32) { m.queue.post(func() { m.to.handler.End(serial, 0, false) }) }

func (m messenger) retire(serial uint32) { m.queue.post(func() { m.to.retire(serial) }) }

func (m messenger) tick(time uint64) { m.queue.post(func() { m.to.handler.Tick(time) }) }

func (m messenger) libraries(paths []string) { m.queue.post(func() { m.to.handler.Libraries(paths) }) }
