package tui

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
)

// How often the screen is brought up to date.
const (
	idleInterval = time.Second
	// dozeInterval takes over once no call has come for dozeAfter.
	dozeInterval, dozeAfter = 2 * time.Second, 10 * time.Second
	busyInterval            = 500 * time.Millisecond
	playingInterval         = 100 * time.Millisecond
	// restFactor keeps the ledger's lock free for nine tenths of the time at least.
	restFactor = 9
	burst      = 200 * time.Millisecond
)

// feed queries the source on a goroutine of its own, so that no key waits for it.
type feed struct {
	source    snapshot.Source
	transport *transport // nil unless the source is a recording
	deliver   func(pages.Data)
	tell      func(string, error)
	requests  chan pages.Request
	steerings chan pages.Steering

	last      pages.Data
	stale     bool      // last.Snapshot must not be used again, unless it is frozen
	changedAt time.Time // when a snapshot last showed new calls
}

func newFeed(source snapshot.Source, deliver func(pages.Data), tell func(string, error)) *feed {
	f := &feed{
		source: source, deliver: deliver, tell: tell, requests: make(chan pages.Request, 1), steerings: make(chan pages.Steering, 16),
	}
	if player, ok := source.(*playback.Player); ok {
		f.transport = &transport{player: player, speed: 1}
	}
	return f
}

// ask replaces any request that still waits. Only one goroutine calls it.
func (f *feed) ask(request pages.Request) {
	select {
	case <-f.requests:
	default:
	}
	f.requests <- request
}

// steer drops what a held key sends faster than the recording can be read.
func (f *feed) steer(steering pages.Steering) {
	select {
	case f.steerings <- steering:
	default:
	}
}

func (f *feed) run(ctx context.Context) {
	request := f.last.Request
	timer := time.NewTimer(f.interval())
	defer timer.Stop()
	var owedUntil time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case request = <-f.requests:
		case steering := <-f.steerings:
			f.report(f.transport.steer(steering))
			f.stale = true
		case <-timer.C:
			if request.Frozen || f.transport != nil && !f.transport.playing {
				continue
			}
			if f.transport != nil {
				f.report("", f.transport.advance())
			}
			f.stale = true
		}
		previous, began := f.last.Snapshot, time.Now()
		data := f.fetch(request)
		took := time.Since(began)
		if data.Snapshot != previous {
			timer.Reset(max(f.interval(), restFactor*took))
		}
		f.deliver(data)
		// Beyond a short burst, a held key gets no more than half of the ledger's time.
		if owedUntil.Before(began) {
			owedUntil = began
		}
		owedUntil = owedUntil.Add(2 * took)
		time.Sleep(time.Until(owedUntil) - burst)
	}
}

func (f *feed) report(text string, err error) {
	if text != "" || err != nil {
		f.tell(text, err)
	}
}

func (f *feed) interval() time.Duration {
	switch quiet := time.Since(f.changedAt); {
	case f.transport != nil:
		return playingInterval
	case quiet < busyInterval:
		return busyInterval
	case quiet < dozeAfter:
		return idleInterval
	}
	return dozeInterval
}

func (f *feed) fetch(request pages.Request) pages.Data {
	data := pages.Data{Request: request, Snapshot: f.snapshot(request)}
	switch {
	case request.Objects.Limit == 0:
	case request.Objects == f.last.Request.Objects && f.transport == nil &&
		unchanged(request.Objects.Process, f.last.Snapshot, data.Snapshot):
		data.Objects = f.last.Objects
	default:
		data.Objects = f.source.Objects(request.Objects)
	}
	if request.History != 0 {
		if history, live := f.source.History(request.Query.SitesOf, request.History); live {
			data.History = &history
		}
	}
	if f.transport != nil {
		data.Playback = f.transport.state()
		data.Choose, f.transport.failed = f.transport.failed, 0
	}
	if f.last.Snapshot == nil || data.Snapshot.Calls != f.last.Snapshot.Calls {
		f.changedAt = time.Now()
	}
	f.last, f.stale = data, false
	return data
}

// unchanged reports whether a process has the same objects in two snapshots, which
// spares the ledger a pass over all of them.
func unchanged(id events.ProcessID, before, after *snapshot.Snapshot) bool {
	find := func(s *snapshot.Snapshot) *snapshot.Process {
		if index := slices.IndexFunc(s.Processes, func(p snapshot.Process) bool { return p.ID == id }); index >= 0 {
			return &s.Processes[index]
		}
		return &snapshot.Process{}
	}
	a, b := find(before), find(after)
	return a.Calls == b.Calls && a.Objects == b.Objects && a.Exited == b.Exited
}

// snapshot takes everything at a pause, so that all pages show the same moment.
func (f *feed) snapshot(request pages.Request) *snapshot.Snapshot {
	last := f.last.Request
	switch {
	case request.Frozen && last.Frozen && request.Query.Since == last.Query.Since:
		return f.last.Snapshot
	case request.Frozen:
		return f.source.Snapshot(snapshot.Query{AllSites: true, Timelines: true, Since: request.Query.Since})
	case f.last.Snapshot != nil && !f.stale && !last.Frozen && reflect.DeepEqual(request.Query, last.Query):
		return f.last.Snapshot
	}
	return f.source.Snapshot(request.Query)
}
