// Package aggregate keeps the books of a trace: events in, totals out. It does
// no I/O and has no clock, so a recording gives the figures of the live run.
package aggregate

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Ledger folds a stream of events in bounded memory. It is not safe for
// concurrent use.
type Ledger struct{ books *ledger.Books }

// New returns an empty ledger.
func New() *Ledger { return &Ledger{ledger.New()} }

// Apply enters events in order. A checkpoint restores the ledger if it is the
// first event of all, and is ignored otherwise. The only error is a checkpoint
// that cannot be restored; the figures are incomplete from then on.
func (l *Ledger) Apply(batch []events.Event) error { return l.books.Apply(batch) }

// Usage is the account of some GPU memory, in bytes.
type Usage struct {
	Outstanding uint64 // always Allocated less Freed
	Peak        uint64
	PeakAt      time.Duration // from the start of the trace
	Allocated   uint64
	Freed       uint64
	Allocations uint64
	Frees       uint64
}

// Totals are the figures of a trace so far.
type Totals struct {
	// Memory covers all processes, with their joint peak. An exit frees what the
	// process held.
	Memory Usage
	// Processes lists those that made a traced call, in order of appearance. Of
	// those that have exited, only the latest are kept.
	Processes []ProcessTotals
}

// ProcessTotals are the figures of one image of one process.
type ProcessTotals struct {
	ID     events.ProcessID
	PID    int
	Name   string
	Exited bool
	// Memory keeps, as outstanding, what an exited process held at its exit.
	Memory Usage
	// Gaps says why the figures are not exact, if they are not.
	Gaps []events.Gap
}

// Totals returns the figures so far.
func (l *Ledger) Totals() Totals {
	view := l.books.Snapshot(snapshot.Query{})
	totals := Totals{Memory: Usage(view.Memory)}
	for i := range view.Processes {
		if p := &view.Processes[i]; p.Traced {
			totals.Processes = append(totals.Processes, ProcessTotals{
				ID: p.ID, PID: p.PID, Name: p.Name, Exited: p.Exited, Memory: Usage(p.Memory), Gaps: p.Gaps,
			})
		}
	}
	return totals
}
