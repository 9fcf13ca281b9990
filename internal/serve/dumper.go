package serve

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const (
	// aftermath lets a dump show what the program did next: retry, free or exit.
	aftermath       = time.Second
	maxDumpInterval = time.Minute
)

// failure is the first failed allocation that no dump holds yet.
type failure struct {
	process events.ProcessID
	at      time.Time
}

// dumper saves the history after failed allocations. One that comes too soon after
// a dump waits for the next, and is still in the history by then.
type dumper struct {
	history  *history
	dir      *dumpDir
	books    snapshot.Source
	log      *slog.Logger
	pending  chan failure
	interval time.Duration

	saved, failed atomic.Uint64
}

func newDumper(past *history, dir *dumpDir, books snapshot.Source, log *slog.Logger) *dumper {
	return &dumper{history: past, dir: dir, books: books, log: log, pending: make(chan failure, 1), interval: min(maxDumpInterval, past.span/2)}
}

// note is called on the event path.
func (d *dumper) note(process events.ProcessID) {
	if len(d.pending) == 0 {
		d.pending <- failure{process: process, at: time.Now()}
	}
}

// run ends with the context, once what is pending has been saved.
func (d *dumper) run(ctx context.Context, sync func()) {
	for {
		var first failure
		select {
		case first = <-d.pending:
		case <-ctx.Done():
			if len(d.pending) == 0 {
				return
			}
			first = <-d.pending
		}
		pause(ctx, aftermath)
		select {
		case <-d.pending: // this dump holds it too
		default:
		}
		sync()
		d.save(first)
		pause(ctx, d.interval)
	}
}

func pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func (d *dumper) save(first failure) {
	who := d.identify(first.process)
	past, err := d.history.capture()
	var path string
	if err == nil {
		path, err = d.dir.save(past, first.at, who.PID)
	}
	if err != nil {
		d.failed.Add(1)
		d.log.Error("an allocation failed, and the history could not be saved", "pid", who.PID, "name", who.Name, "error", err)
		return
	}
	d.saved.Add(1)
	d.log.Info("an allocation failed: saved the history", "pid", who.PID, "name", who.Name, "file", path)
}

func (d *dumper) identify(id events.ProcessID) events.Process {
	processes := d.books.Snapshot(snapshot.Query{}).Processes
	for i := range processes {
		if processes[i].ID == id {
			return processes[i].Process
		}
	}
	return events.Process{}
}
