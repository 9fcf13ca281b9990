package tracer

import (
	"time"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/stream"
)

const (
	// batchEvents keeps a batch within the processor's cache.
	batchEvents = 512
	// hurryBytes is the backlog at which new stacks are given up, to save the calls.
	hurryBytes = 64 << 20
)

// weaver is the loader's handler. It makes one stream of all that it is told.
type weaver struct {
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

func newWeaver(options Options, table *apis.Table, hardware func() []apis.Hardware, sink stream.Sink) *weaver {
	w := &weaver{
		options: options, table: table, sink: sink, recent: &process{},
		bySerial: map[uint32]*process{}, byHostPID: map[int]*process{},
	}
	w.devices = newDevices(hardware, func(device *events.Device) { w.ahead = append(w.ahead, device) })
	return w
}

func (w *weaver) connect(maps map[string]*ebpf.Map) (err error) {
	if w.options.Stacks {
		w.stacks, err = newStackFeed(maps)
	}
	w.ahead, w.epoch = opening(w.options, w.table)
	return err
}

// advance moves the clock. Threads read it before they take their place in the
// ring, so their times can be slightly out of order.
func (w *weaver) advance(monotonic uint64) {
	w.now = max(w.now, time.Duration(monotonic-w.epoch))
}

func (w *weaver) inform(id events.ProcessID, detail events.Detail) {
	w.out.Events = append(w.out.Events, events.Event{Time: w.now, Process: id, Detail: detail})
}

func (w *weaver) Call(call *source.Call) {
	p := w.recent
	if p.Serial != call.Serial {
		if p = w.bySerial[call.Serial]; p == nil || p.ended {
			return
		}
		w.recent = p
		w.declare(p)
	}
	api := w.table.Rows[call.Row].API
	if p.translators[api] == nil {
		p.translators[api] = w.table.APIs[api].NewTranslator(p)
		w.stacks.prepareSoon(p.Process)
	}
	var stack events.StackID
	if call.Stack != 0 && w.stacks != nil {
		stack = w.stacks.resolver.Resolve(call.Serial, call.Stack)
	}
	call.Deep = w.options.Deep || p.deep
	w.advance(call.Time)
	w.out.Begin(w.now, p.id, call.Thread, apis.CallID(call.Row), stack)
	p.translators[api].Translate(&call.Call, &w.out)
	if len(w.out.Events) >= batchEvents {
		w.flush()
	}
}

func (w *weaver) Libraries(paths []string) { w.inform(0, &events.Libraries{Paths: paths}) }

func (w *weaver) Tick(time uint64) {
	w.advance(time)
	w.inform(0, nil)
	w.orphanage.recheck(w.now, w.inform)
}

func (w *weaver) Pause(backlog int) {
	for _, stack := range w.stacks.named(backlog > hurryBytes) {
		w.inform(0, stack)
	}
	w.flush()
}

func (w *weaver) flush() {
	if len(w.ahead) > 0 {
		batch := make([]events.Event, len(w.ahead))
		for i, detail := range w.ahead {
			batch[i] = events.Event{Time: w.sent, Detail: detail}
		}
		w.ahead = nil
		w.sink(batch)
	}
	if len(w.out.Events) > 0 {
		w.sink(w.out.Events)
		w.out.Events, w.sent = w.out.Events[:0], w.now
	}
}

func (w *weaver) Drained() bool                  { return w.stacks.poll() }
func (w *weaver) Glimpse(process source.Process) { w.stacks.prepareSoon(process) }
func (w *weaver) Look(process source.Process)    { w.stacks.prepare(process) }
