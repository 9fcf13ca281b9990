package serve

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
)

const (
	// aftermath lets a dump show what the program did next: retry, free or exit.
	aftermath       = time.Second
	maxDumpInterval = time.Minute
	// maxWaitingFailures, of different processes, wait for one user's next dump.
	maxWaitingFailures = 1024
	// minUnsureBytes is above what programs ask for when they only try whether a feature works.
	minUnsureBytes = 128 << 20
)

// failure is a process's first failed allocation that no dump of its user holds yet.
type failure struct {
	process  events.ProcessID
	identity *events.Process
	at       time.Time
	cause    remote.Cause
}

// owner is a UID, or unknownOwner.
type owner int64

const unknownOwner owner = -1

func ownerOf(uid *uint32) owner {
	if uid == nil {
		return unknownOwner
	}
	return owner(*uid)
}

// dumper saves the history after failed allocations, at a pace for each user. A failure that comes
// too soon after its user's dump waits for the next, and is still in the history by then.
type dumper struct {
	history  *history
	dir      *dumpDir
	books    snapshot.Source
	log      *slog.Logger
	interval time.Duration

	living    map[events.ProcessID]*events.Process // only observe uses it
	notBefore map[owner]time.Time                  // only run uses it
	noted     chan struct{}
	mu        sync.Mutex
	waiting   map[owner][]failure

	saved, failed atomic.Uint64
}

func newDumper(past *history, dir *dumpDir, books snapshot.Source, log *slog.Logger) *dumper {
	return &dumper{
		history: past, dir: dir, books: books, log: log, interval: min(maxDumpInterval, past.span/2),
		living: map[events.ProcessID]*events.Process{}, notBefore: map[owner]time.Time{},
		noted: make(chan struct{}, 1), waiting: map[owner][]failure{},
	}
}

// observe is called on the event path, with each event that has a detail and each exit.
func (d *dumper) observe(e *events.Event) {
	switch detail := e.Detail.(type) {
	case *events.Process:
		d.living[e.Process] = detail
	case *events.Failure:
		if cause := causeOf(detail, e.Size); cause != "" {
			d.note(failure{e.Process, cmp.Or(d.living[e.Process], &events.Process{}), time.Now(), cause})
		}
	}
	if e.Op == events.OpExit {
		delete(d.living, e.Process)
	}
}

// causeOf is empty for a failure that is not worth a dump.
func causeOf(failure *events.Failure, size uint64) remote.Cause {
	switch {
	case failure.OutOfMemory:
		return remote.OutOfMemory
	case failure.TooLarge:
		return remote.TooLarge
	case failure.Unsure && size >= minUnsureBytes:
		return remote.UnknownCause
	}
	return ""
}

func (d *dumper) note(fresh failure) {
	d.mu.Lock()
	defer d.mu.Unlock()
	who := ownerOf(fresh.identity.UID)
	waiting := d.waiting[who]
	if at := slices.IndexFunc(waiting, func(f failure) bool { return f.process == fresh.process }); at >= 0 {
		if fresh.cause == remote.OutOfMemory {
			waiting[at].cause = fresh.cause
		}
	} else if len(waiting) < maxWaitingFailures {
		d.waiting[who] = append(waiting, fresh)
	}
	select {
	case d.noted <- struct{}{}:
	default:
	}
}

// run ends with the context, once what is waiting has been saved.
func (d *dumper) run(ctx context.Context, sync func()) {
	for {
		failures, wait := d.takeDue(ctx.Err() != nil)
		switch {
		case failures != nil:
			sync()
			d.save(failures)
		case ctx.Err() != nil:
			return
		default:
			select {
			case <-ctx.Done():
			case <-d.noted:
			case <-time.After(wait):
			}
		}
	}
}

// takeDue returns the failures of the user whose dump is due first, or else how long to wait.
func (d *dumper) takeDue(hurry bool) ([]failure, time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.notBefore, func(_ owner, at time.Time) bool { return time.Since(at) > 0 })
	if len(d.waiting) == 0 {
		return nil, time.Hour
	}
	waitFor := func(who owner) time.Duration {
		return max(time.Until(d.waiting[who][0].at.Add(aftermath)), time.Until(d.notBefore[who]))
	}
	next := slices.MinFunc(slices.Collect(maps.Keys(d.waiting)), func(a, b owner) int { return cmp.Compare(waitFor(a), waitFor(b)) })
	if wait := waitFor(next); wait > 0 && !hurry {
		return nil, wait
	}
	failures := d.waiting[next]
	delete(d.waiting, next)
	d.notBefore[next] = time.Now().Add(d.interval)
	return failures, 0
}

func (d *dumper) save(failures []failure) {
	dump := d.describe(failures)
	log := d.log.With("pid", dump.PID, "name", dump.Process, "user", dump.User)
	past, err := d.history.capture()
	var path string
	if err == nil {
		path, err = d.dir.save(past, dump)
	}
	switch {
	case errors.Is(err, errWouldEvict):
		log.Info("an allocation failed: saved no history", "reason", err)
	case err != nil:
		d.failed.Add(1)
		log.Error("an allocation failed, and the history could not be saved", "error", err)
	default:
		d.saved.Add(1)
		log.Info("an allocation failed: saved the history", "file", path)
	}
}

// describe names a dump after the first process that has not got its memory since, or else the first.
func (d *dumper) describe(failures []failure) remote.Dump {
	recovered := map[events.ProcessID]bool{}
	processes := d.books.Snapshot(snapshot.Query{}).Processes
	for i := range processes {
		recovered[processes[i].ID] = !slices.ContainsFunc(processes[i].Failures, func(f snapshot.Failure) bool {
			return f.OutOfMemory && !f.Recovered
		})
	}
	for i, f := range failures {
		if f.cause == remote.OutOfMemory && recovered[f.process] {
			failures[i].cause = remote.Recovered
		}
	}
	first := failures[max(0, slices.IndexFunc(failures, func(f failure) bool { return f.cause == remote.OutOfMemory }))]
	who := first.identity
	return remote.Dump{Time: first.at, PID: who.PID, Process: who.Name, User: who.User, UID: who.UID, Cause: first.cause}
}
