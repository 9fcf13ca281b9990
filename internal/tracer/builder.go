package tracer

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stacks/capture"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

// batchEvents keeps a batch within the processor's cache.
const batchEvents = 512

// streamBuilder is the source's handler. It makes one stream of all that it is told.
type streamBuilder struct {
	options Options
	table   *apis.Table
	sink    stream.Sink
	stacks  *stackFeed
	devices *devices

	epoch uint64
	// now is the time of the latest event, and sent that of the latest one sent.
	now, sent time.Duration
	out       apis.Emitter
	// ahead are details that must precede the events in out.
	ahead []events.Detail

	bySerial  map[uint32]*process
	byHostPID map[int]*process
	recent    *process
	lastID    events.ProcessID
	orphanage orphanage
}

func newStreamBuilder(options Options, table *apis.Table, listHardware func() []hardware.Device, sink stream.Sink) *streamBuilder {
	b := &streamBuilder{
		options: options, table: table, sink: sink, recent: &process{},
		bySerial: map[uint32]*process{}, byHostPID: map[int]*process{},
	}
	b.devices = newDevices(listHardware, func(device *events.Device) { b.ahead = append(b.ahead, device) })
	return b
}

func (b *streamBuilder) connect(sourceName string, link capture.Link) {
	if b.options.Stacks {
		b.stacks = newStackFeed(link)
	}
	b.ahead, b.epoch = opening(sourceName, b.options, b.table)
}

// advance moves the clock. Threads read it before they take their place in the
// ring, so their times can be slightly out of order.
func (b *streamBuilder) advance(monotonic uint64) {
	b.now = max(b.now, time.Duration(monotonic-b.epoch))
}

func (b *streamBuilder) inform(id events.ProcessID, detail events.Detail) {
	b.out.Events = append(b.out.Events, events.Event{Time: b.now, Process: id, Detail: detail})
}

func (b *streamBuilder) Call(call *source.Call) {
	p := b.recent
	if p.Serial != call.Serial {
		if p = b.bySerial[call.Serial]; p == nil || p.ended {
			return
		}
		b.recent = p
		b.declare(p)
	}
	if p.translators == nil {
		p.translators = b.table.NewTranslators(p)
		b.stacks.prepareSoon(p.Process)
	}
	var stack events.StackID
	if call.Stack != 0 && b.stacks != nil {
		stack = b.stacks.resolve(p, call)
	}
	call.Deep = b.options.Deep || p.deep
	b.advance(call.Time)
	b.out.Begin(b.now, p.id, call.Thread, apis.CallID(call.Row), stack)
	p.translators.Translate(call.Row, &call.Call, &b.out)
	if len(b.out.Events) >= batchEvents {
		b.flush()
	}
}

func (b *streamBuilder) Libraries(paths []string) { b.inform(0, &events.Libraries{Paths: paths}) }

func (b *streamBuilder) Tick(time uint64) {
	b.advance(time)
	b.inform(0, nil)
	b.orphanage.recheck(b.now, b.inform)
}

// Pause gives up new stacks while we are behind, to save the calls.
func (b *streamBuilder) Pause(behind bool) {
	for _, named := range b.stacks.named(behind) {
		if owner := b.stacks.owners.of(named.Serial); owner != 0 {
			b.inform(owner, named.Stack)
		}
	}
	b.flush()
}

func (b *streamBuilder) flush() {
	if len(b.ahead) > 0 {
		batch := make([]events.Event, len(b.ahead))
		for i, detail := range b.ahead {
			batch[i] = events.Event{Time: b.sent, Detail: detail}
		}
		b.ahead = nil
		b.sink(batch)
	}
	if len(b.out.Events) > 0 {
		b.sink(b.out.Events)
		b.out.Events, b.sent = b.out.Events[:0], b.now
	}
}

func (b *streamBuilder) Drained() bool                  { return b.stacks.poll() }
func (b *streamBuilder) Glimpse(process source.Process) { b.stacks.prepareSoon(process) }
func (b *streamBuilder) Look(process source.Process)    { b.stacks.prepare(process) }
