package serve

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

const (
	totalsInterval = time.Second
	// failureTotalsInterval bounds what a program that fails in a loop costs.
	failureTotalsInterval = 50 * time.Millisecond
)

// totalsTeller adds each process's total to the stream, so that a reader who gets only their own
// processes still learns who filled a device. The drivers' figures may be seconds old, or missing.
type totalsTeller struct {
	books snapshot.Source
	sink  stream.Sink // leads to books
	// regularly also tells them when nothing has failed.
	regularly bool

	told                  []events.DriverUse
	nextRegular, nextFail time.Duration
}

// apply is a stream.Sink.
func (t *totalsTeller) apply(batch []events.Event) {
	sent, call := 0, 0
	for i := range batch {
		e := &batch[i]
		if e.Traits&events.SameCall == 0 {
			call = i
		}
		if failure, failed := e.Detail.(*events.Failure); failed && failure.OutOfMemory && e.Time >= t.nextFail {
			t.sink(batch[sent:call])
			t.tell(batch[call].Time)
			sent, t.nextFail = call, e.Time+failureTotalsInterval
		}
	}
	t.sink(batch[sent:])
	if t.regularly && len(batch) > 0 && batch[len(batch)-1].Time >= t.nextRegular {
		t.tell(batch[len(batch)-1].Time)
	}
}

func (t *totalsTeller) tell(now time.Duration) {
	state := t.books.Snapshot(snapshot.Query{LiveOnly: true})
	var uses []events.DriverUse
	for i := range state.Processes {
		p := &state.Processes[i]
		for j := range state.Devices {
			if usage, used := p.ByDevice[state.Devices[j].Key]; used {
				uses = append(uses, events.DriverUse{Process: p.ID, Device: state.Devices[j].ID, Bytes: usage.Outstanding})
			}
		}
	}
	if t.nextRegular = now + totalsInterval; !slices.Equal(uses, t.told) {
		t.told = uses
		t.sink([]events.Event{{Time: now, Detail: &events.Totals{Uses: uses}}})
	}
}
