package ledger

import "github.com/gpumemtop/gpumemtop/events"

// Definitions returns events that let new books follow the rest of the stream, with
// no objects and all figures at 0.
func (b *Books) Definitions() (stream []events.Event) {
	emit := func(process events.ProcessID, detail events.Detail) {
		stream = append(stream, events.Event{Time: b.now, Process: process, Detail: detail})
	}
	emitState := func(process events.ProcessID, deep bool, gaps gapList) {
		if deep {
			emit(process, &events.Deep{})
		}
		for _, gap := range gaps {
			emit(process, &gap.Gap)
		}
	}
	emitStacks := func(process events.ProcessID, table *stackTable) {
		for _, id := range table.ids() {
			emit(process, new(table.stack(id)))
		}
	}
	emit(0, new(b.start))
	for _, call := range b.namedCalls() {
		emit(0, &call)
	}
	for _, objectType := range b.allTypes() {
		emit(0, &objectType)
	}
	emit(0, &events.Libraries{Paths: b.libraries})
	for _, d := range b.devices[1:] {
		if d != nil {
			emit(0, new(d.Device))
		}
	}
	emitState(0, b.deep, b.gaps)
	for _, p := range b.processes {
		if !p.exited {
			emit(p.id, new(p.identity))
			emitState(p.id, p.deep, p.gaps)
			emitStacks(p.id, &p.stacks)
		}
	}
	emitStacks(0, b.commonStacks)
	return stream
}
