// Package ledger keeps the books of a trace: events in, snapshots out. It does no
// I/O and has no clock, so a recording gives the figures of the live run.
package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Books are the ledger's state, in bounded memory. They are not safe for concurrent
// use. A field that is not derived from the rest also belongs in a checkpoint.
type Books struct {
	// limits are those in force, which a budget may have lowered from the ceiling.
	limits, ceiling limits
	begun           bool
	watchers        []func(snapshot.Change)

	start                      events.Start
	now                        time.Duration
	calls                      uint64
	lostEvents                 uint64
	forgotten, forgottenUntidy uint64
	deep                       bool
	libraries                  []string
	gaps                       gapList // of the trace as a whole
	jointGaps                  gapList // of the sums only: no process that is left has them

	apis      []string // names; an apiIndex points here
	callNames map[events.CallID]*events.Call
	callAPIs  []apiIndex // by CallID
	types     [256]objectType

	stackTables   map[events.StackID]*stackTable
	commonStacks  *stackTable // of no process
	refusedStacks uint64

	total   account
	devices []*device // by DeviceID, with holes
	journal journal
	backlog bound
	// epoch counts new peaks of any kind, and peakEpoch is that of total's.
	epoch, peakEpoch uint64

	processes   []*process // in order of appearance
	processByID map[events.ProcessID]*process
	lastProcess *process
	users       map[userID]*user

	used      usedRoom
	creations uint64
	tidiedAt  time.Duration
}

// usedRoom counts what the limits bound.
type usedRoom struct {
	load                                                                           load
	objects, exited, histories, failures, parts, remains, pendingReleases, devices int
}

// apiIndex is 0 for an API that the trace has not named.
type apiIndex uint8

const heapAPI = "heap"

type objectType struct {
	events.Type
	api apiIndex
}

// New returns empty books.
func New() *Books { return newBooks(defaultLimits) }

func newBooks(limits limits) *Books {
	return &Books{
		limits:       limits,
		ceiling:      limits,
		users:        map[userID]*user{},
		apis:         []string{"unknown"},
		callNames:    map[events.CallID]*events.Call{},
		stackTables:  map[events.StackID]*stackTable{},
		commonStacks: &stackTable{},
		devices:      []*device{{Device: events.Device{Key: unknownDevice}}},
		processByID:  map[events.ProcessID]*process{},
	}
}

// Apply enters events in order. A checkpoint restores the books if it is the first
// event of all, and is ignored otherwise. The only error is a checkpoint that cannot
// be restored; the figures are incomplete from then on.
func (b *Books) Apply(batch []events.Event) (err error) {
	if !b.begun && len(batch) > 0 {
		if checkpoint, ok := batch[0].Detail.(*events.Checkpoint); ok && checkpoint != nil {
			err = b.restore(checkpoint.State)
		}
		b.begun = true
	}
	for i := range batch {
		e := &batch[i]
		b.now = max(b.now, min(e.Time, maxTime))
		if e.Op == events.OpInfo {
			b.inform(e)
		} else {
			b.operate(e)
		}
	}
	return err
}

func (b *Books) operate(e *events.Event) {
	if e.Op > events.OpSettle || e.Op == events.OpExit && b.processByID[e.Process] == nil {
		return
	}
	p := b.lastProcess
	if p == nil || p.id != e.Process {
		p = b.process(e.Process)
	}
	if p == nil || p.exited {
		return
	}
	if e.Op == events.OpExit {
		b.exit(p)
		return
	}
	b.countCall(p, e)
	switch e.Op {
	case events.OpCreate:
		b.create(p, e)
	case events.OpRetain:
		b.retain(p, e)
	case events.OpRelease:
		b.release(p, e)
	case events.OpUndoRelease:
		b.undoRelease(p, e)
	case events.OpDropOwned:
		b.dropOwned(p, e)
	case events.OpFail:
		b.fail(p, e)
	case events.OpPoolLevel:
		b.levelPool(p, e)
	case events.OpSettle:
		p.progress++
		b.settleQueue(p, e.Owner)
	}
}

func (b *Books) countCall(p *process, e *events.Event) {
	p.traced = true
	var api apiIndex
	if int(e.Call) < len(b.callAPIs) {
		api = b.callAPIs[e.Call]
		p.usedAPIs |= 1 << api
	}
	if !b.start.Heap || b.apis[api] != heapAPI {
		p.called.at, p.called.known = b.now, true
	}
	if e.Traits&events.SameCall == 0 && e.Op != events.OpUndoRelease {
		b.calls++
		p.calls++
	}
}

func (b *Books) inform(e *events.Event) {
	if p := b.processByID[e.Process]; p != nil && !p.exited && e.Call != 0 {
		b.countCall(p, e)
	}
	switch detail := e.Detail.(type) {
	case nil:
		b.tick()
	case *events.Start:
		b.start = *detail
		b.start.Time = clipDate(b.start.Time)
	case *events.Call:
		b.nameCall(*detail)
	case *events.Type:
		b.nameType(*detail)
	case *events.Deep:
		b.deepen(e.Process)
	case *events.Process:
		if p := b.process(e.Process); p != nil {
			b.leaveUser(p)
			p.identity = clipIdentity(*detail)
			b.joinUser(p)
		}
	case *events.Stack:
		b.nameStack(e.Process, detail)
	case *events.Device:
		b.nameDevice(*detail)
	case *events.DriverSample:
		b.sampleDrivers(detail.Uses)
	case *events.Totals:
		b.takeTotals(detail.Uses)
	case *events.Survivors:
		if p := b.processByID[e.Process]; p != nil {
			p.survivors = clipSurvivors(detail.Children)
		}
	case *events.Gap:
		b.reportGap(e.Process, *detail)
	case *events.Libraries:
		b.libraries = slices.Clone(detail.Paths[:min(len(detail.Paths), maxListLength)])
	}
}

func (b *Books) api(name string) apiIndex {
	if i := slices.Index(b.apis, clip(name)); i >= 0 {
		return apiIndex(i)
	}
	if name == "" || len(b.apis) == maxAPIs {
		return 0
	}
	b.apis = append(b.apis, clip(name))
	return apiIndex(len(b.apis) - 1)
}

func (b *Books) nameCall(call events.Call) {
	call.Name, call.API = clip(call.Name), clip(call.API)
	b.callNames[call.ID] = &call
	b.callAPIs = reach(b.callAPIs, int(call.ID))
	b.callAPIs[call.ID] = b.api(call.API)
}

func (b *Books) nameType(t events.Type) {
	t.Name, t.API, t.Pool = clip(t.Name), clip(t.API), clip(t.Pool)
	b.types[t.ID] = objectType{t, b.api(t.API)}
	for _, p := range b.processes {
		clear(p.recentSites[:])
	}
}

func (b *Books) callName(id events.CallID) string {
	if call := b.callNames[id]; call != nil {
		return call.Name
	}
	return ""
}

func (b *Books) typeName(id events.TypeID) string {
	if name := b.types[id].Name; name != "" {
		return name
	}
	return fmt.Sprintf("type %d", id)
}

func (b *Books) deepen(id events.ProcessID) {
	if id != 0 {
		if p := b.process(id); p != nil {
			p.deepen(b.now)
		}
		return
	}
	b.deep = true
	for _, p := range b.processes {
		if !p.exited {
			p.deepen(b.now)
		}
	}
}

func (p *process) deepen(now time.Duration) {
	if !p.deep {
		p.deep, p.deepAt = true, now
	}
}

// reach lengthens a slice until it has index i.
func reach[T any](slice []T, i int) []T {
	return append(slice, make([]T, max(0, i+1-len(slice)))...)
}
