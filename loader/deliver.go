package loader

import (
	"math"
	"sync"
	"unsafe"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
)

// deliverer decodes records for the handler.
type deliverer struct {
	table      *apis.Table
	handler    source.Ordered
	attachedAt *sync.Map
	call       source.Call
	// forksJudgedFrom is the time from which the discoverer judges each child at its fork.
	forksJudgedFrom uint64
	// lost is how many of each process's losses the handler has been told of.
	lost map[uint32]uint64
	// judged holds the processes that the discoverer has looked at. Of the others,
	// unexplained holds those that call a library which they were not seen to map.
	judged      map[uint32]bool
	unexplained map[uint32]probes.BpfProcessIds
}

func newDeliverer(config source.Config, handler source.Ordered, attachedAt *sync.Map) *deliverer {
	forksJudgedFrom := uint64(math.MaxUint64)
	if len(config.PIDs) > 0 {
		forksJudgedFrom = now()
	}
	return &deliverer{
		table: config.Table, forksJudgedFrom: forksJudgedFrom, handler: handler, attachedAt: attachedAt,
		lost: map[uint32]uint64{}, judged: map[uint32]bool{}, unexplained: map[uint32]probes.BpfProcessIds{},
	}
}

func (d *deliverer) run(queue *backlog) {
	for next, waiting, ok := queue.take(item{}); ok; next, waiting, ok = queue.take(next) {
		if next.run != nil {
			next.run()
		}
		d.deliverAll(next.records)
		d.handler.Pause(waiting)
	}
}

func (d *deliverer) deliverAll(records []byte) {
	for len(records) > 0 {
		var record []byte
		record, records = nextRecord(records)
		switch typeOf(record) {
		case probes.BpfRecordTypeRECORD_CALL:
			d.deliverCall(record)
		case probes.BpfRecordTypeRECORD_PROCESS:
			process := view[probes.BpfProcessRecord](record)
			if process.Ids.StartTime < d.forksJudgedFrom && !has(&process.Head, probes.BpfRecordFlagFIRST_MAPPING) {
				d.unexplained[process.Head.Serial] = process.Ids
			}
			d.handler.Announce(identityOf(process))
		case probes.BpfRecordTypeRECORD_FORK:
			if fork := view[probes.BpfLifecycleRecord](record); fork.Head.Serial != 0 && fork.Ids.LocalPid != 0 {
				d.handler.Fork(fork.Head.Serial, int(fork.Ids.LocalPid))
			}
		case probes.BpfRecordTypeRECORD_EXEC, probes.BpfRecordTypeRECORD_EXIT:
			if end := view[probes.BpfLifecycleRecord](record); end.Head.Serial != 0 {
				d.countLosses(processOf(end.Head.Serial, end.Ids), end.Losses)
				d.handler.End(end.Head.Serial, end.Head.Time, typeOf(record) == probes.BpfRecordTypeRECORD_EXEC)
			}
		}
	}
}

// callHead is a call's record without its values, of which only some are sent.
type callHead struct {
	Head                      probes.BpfRecordHead
	Result                    uint64
	Thread, Stack, Attachment uint32
	Unread, BlobSize          uint16
}

const (
	valuesAt = unsafe.Offsetof(probes.BpfCallRecord{}.Values)
	blobAt   = unsafe.Sizeof(probes.BpfCallRecord{})
)

func (d *deliverer) deliverCall(record []byte) {
	head := view[callHead](record)
	if len(d.unexplained) > 0 {
		d.explain(head)
	}
	call := &d.call
	call.Time, call.Serial, call.Stack, call.Row = head.Head.Time, head.Head.Serial, head.Stack, int(head.Head.Row)
	call.Hook = d.table.Rows[call.Row].Hook
	call.Returned, call.Failed = has(&head.Head, probes.BpfRecordFlagCALL_RETURNED), has(&head.Head, probes.BpfRecordFlagCALL_FAILED)
	call.Result, call.Thread, call.Unread = head.Result, head.Thread, head.Unread
	call.Values, call.Blob = nil, nil
	if count := len(call.Hook.Values); count > 0 {
		call.Values = unsafe.Slice((*uint64)(unsafe.Pointer(&record[valuesAt])), count)
	}
	if uintptr(len(record)) > blobAt {
		call.Blob = record[blobAt:][:head.BlobSize]
	}
	d.handler.Call(call)
}

// explain catches a process that had a library before its probes came, if it calls before
// the discoverer has looked for such processes. By then a forked child may be gone.
func (d *deliverer) explain(call *callHead) {
	serial := call.Head.Serial
	ids, ok := d.unexplained[serial]
	if !ok {
		return
	}
	delete(d.unexplained, serial)
	if since, known := d.attachedAt.Load(call.Attachment); known && !d.judged[serial] && ids.StartTime < since.(uint64) {
		d.handler.Gap(processOf(serial, ids), events.Gap{Kind: events.GapLateAttach, Count: 1, Detail: "it had its runtime before the probes were in place"}, false)
	}
}

// countLosses takes a process's total so far.
func (d *deliverer) countLosses(process source.Process, losses probes.BpfLosses) {
	if told := d.lost[process.Serial]; losses.Count > told {
		d.lost[process.Serial] = losses.Count
		d.handler.Gap(process, events.Gap{Kind: events.GapLostEvents, Count: losses.Count - told, Detail: "the event buffer was full: raise --buffer"}, losses.Called != 0)
	}
}

func (d *deliverer) retire(serial uint32) {
	delete(d.lost, serial)
	delete(d.judged, serial)
	delete(d.unexplained, serial)
	d.handler.Retire(serial)
}

// notes lets the other goroutines speak to the handler, in the order of the stream.
type notes struct {
	queue *backlog
	to    *deliverer
}

func (n notes) gap(process source.Process, kind events.GapKind, detail string, list bool) {
	n.queue.post(func() { n.to.handler.Gap(process, events.Gap{Kind: kind, Count: 1, Detail: detail}, list) })
}

func (n notes) judged(serial uint32) { n.queue.post(func() { n.to.judged[serial] = true }) }

func (n notes) losses(process source.Process, losses probes.BpfLosses) {
	n.queue.post(func() { n.to.countLosses(process, losses) })
}

func (n notes) end(serial uint32) {
	n.queue.post(func() { n.to.handler.End(serial, 0, false) })
}

func (n notes) retire(serial uint32) { n.queue.post(func() { n.to.retire(serial) }) }

func (n notes) tick(time uint64) { n.queue.post(func() { n.to.handler.Tick(time) }) }

func (n notes) libraries(paths []string) { n.queue.post(func() { n.to.handler.Libraries(paths) }) }
