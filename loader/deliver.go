package loader

import (
	"unsafe"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/probes"
	"github.com/gpumemtop/gpumemtop/internal/source/ring"
)

// deliverer decodes records for the handler.
type deliverer struct {
	table   *apis.Table
	handler source.Ordered
	call    source.Call
	// lost is how many of each process's losses the handler has been told of.
	lost    map[uint32]uint64
	lineage lineage
}

func newDeliverer(config source.Config, handler source.Ordered) *deliverer {
	d := &deliverer{table: config.Table, handler: handler, lost: map[uint32]uint64{}}
	if len(config.PIDs) > 0 { // otherwise not all forks and exits are reported
		d.lineage = lineage{}
	}
	return d
}

func (d *deliverer) run(queue *backlog) {
	for next, behind, ok := queue.take(item{}); ok; next, behind, ok = queue.take(next) {
		if next.run != nil {
			next.run()
		}
		d.deliverAll(next.records)
		d.handler.Pause(behind)
	}
}

func (d *deliverer) deliverAll(records []byte) {
	for len(records) > 0 {
		var record []byte
		record, records = ring.Next(records)
		switch typeOf(record) {
		case probes.BpfRecordTypeRECORD_CALL:
			d.deliverCall(record)
		case probes.BpfRecordTypeRECORD_PROCESS:
			identity := identityOf(view[probes.BpfProcessRecord](record))
			identity.Ancestors = d.lineage.ancestors(identity.HostPID, identity.Ancestors)
			d.handler.Announce(identity)
		case probes.BpfRecordTypeRECORD_FORK:
			fork := view[probes.BpfLifecycleRecord](record)
			d.lineage.born(int(fork.Ids.HostPid), int(fork.ParentPid))
			if fork.Head.Serial != 0 && fork.Ids.LocalPid != 0 {
				d.handler.Fork(fork.Head.Serial, int(fork.Ids.LocalPid))
			}
		case probes.BpfRecordTypeRECORD_EXEC, probes.BpfRecordTypeRECORD_EXIT:
			d.deliverEnd(view[probes.BpfLifecycleRecord](record), typeOf(record) == probes.BpfRecordTypeRECORD_EXEC)
		}
	}
}

func (d *deliverer) deliverEnd(end *probes.BpfLifecycleRecord, exec bool) {
	if !exec {
		delete(d.lineage, int(end.Ids.HostPid))
	}
	if end.Head.Serial != 0 {
		d.countLosses(processOf(end.Head.Serial, end.Ids), end.Losses)
		d.handler.End(end.Head.Serial, end.Head.Time, exec)
	}
}

// callHead is a call's record without its values, of which only some are sent.
type callHead struct {
	Head             probes.BpfRecordHead
	Result           uint64
	Thread, Stack    uint32
	Unread, BlobSize uint16
	_                uint32
}

const (
	valuesAt = unsafe.Offsetof(probes.BpfCallRecord{}.Values)
	blobAt   = unsafe.Sizeof(probes.BpfCallRecord{})
)

func (d *deliverer) deliverCall(record []byte) {
	head := view[callHead](record)
	call := &d.call
	call.Time, call.Serial, call.Stack, call.Row = head.Head.Time, head.Head.Serial, head.Stack, int(head.Head.Row)
	call.Hook = d.table.Rows[call.Row].Hook
	call.Returned, call.Failed = has(&head.Head, probes.BpfRecordFlagCALL_RETURNED), has(&head.Head, probes.BpfRecordFlagCALL_FAILED)
	call.Result, call.Thread, call.Unread = head.Result, head.Thread, head.Unread
	call.Unfollowed = has(&head.Head, probes.BpfRecordFlagCALL_UNFOLLOWED)
	call.Values, call.Blob = nil, blobOf(record)
	if count := len(call.Hook.Values); count > 0 {
		call.Values = unsafe.Slice((*uint64)(unsafe.Pointer(&record[valuesAt])), count)
	}
	d.handler.Call(call)
}

func blobOf(record []byte) []byte {
	if uintptr(len(record)) <= blobAt {
		return nil
	}
	return record[blobAt:][:view[callHead](record).BlobSize]
}

// countLosses takes a process's total so far.
func (d *deliverer) countLosses(process source.Process, losses probes.BpfLosses) {
	if told := d.lost[process.Serial]; losses.Count > told {
		d.lost[process.Serial] = losses.Count
		gap := events.Gap{Kind: events.GapLostEvents, Count: losses.Count - told, Detail: "the event buffer was full: raise --buffer"}
		d.handler.Gap(process, gap, losses.Called != 0)
	}
}

func (d *deliverer) retire(serial uint32) {
	delete(d.lost, serial)
	d.handler.Retire(serial)
}
