package agent

import (
	"math"
	"time"
	"unsafe"
)

const (
	callHeaderBytes = int(unsafe.Sizeof(cCallRecord{}))
	// writerPatience is how long the other processes' calls wait for a record that is half written.
	writerPatience = 200 * time.Millisecond
	writerPoll     = 50 * time.Microsecond
)

// readUntil passes on the records of all rings up to a time that has come, in the order of time.
func (o *observer) readUntil(cutoff uint64) {
	var active []*process
	for _, p := range o.reporting {
		if p.ring.fence(); p.peek(cutoff) {
			active = append(active, p)
		}
	}
	for len(active) > 0 {
		first, others := 0, uint64(math.MaxUint64)
		for i := 1; i < len(active); i++ {
			if time := active[i].front.time; time < active[first].front.time {
				first, others = i, active[first].front.time
			} else {
				others = min(others, time)
			}
		}
		if !o.readFrom(active[first], others, cutoff) {
			active[first] = active[len(active)-1]
			active = active[:len(active)-1]
		}
	}
	for _, p := range o.reporting {
		p.ring.release()
	}
}

// readFrom reads until it is the others' turn, and reports whether more is left before the cutoff.
func (o *observer) readFrom(p *process, others, cutoff uint64) bool {
	for p.front.time <= others {
		o.deliver(p)
		if !p.peek(cutoff) {
			return false
		}
	}
	return true
}

// peek puts the next record in front, and reports whether there is one up to the cutoff.
func (p *process) peek(cutoff uint64) bool {
	if p.front = p.ring.peek(); p.front.size == 0 && p.ring.blocked() {
		p.awaitWriter()
	}
	// What lies before the fence was stamped before it, so only a false clock can be late twice.
	if p.front.time > cutoff && (p.ring.abandoned || p.deferredAt == p.ring.next+1) {
		p.front.time = cutoff
	}
	if p.front.time > cutoff {
		p.deferredAt = p.ring.next + 1
	}
	return p.front.size > 0 && p.front.time <= cutoff
}

// awaitWriter waits only once for a thread that a debugger or a signal has stopped.
func (p *process) awaitWriter() {
	began := time.Now()
	for p.front.size == 0 && p.ring.blocked() && p.stuckAt != p.ring.next+1 {
		if time.Since(began) > writerPatience {
			p.stuckAt = p.ring.next + 1
		}
		time.Sleep(writerPoll)
		p.front = p.ring.peek()
	}
}

func (o *observer) deliver(p *process) {
	switch p.front.kind {
	case recordCall:
		o.deliverCall(p)
	case recordStack:
		if o.stacks != nil {
			o.stacks.Add(p.front.payload)
		}
	case recordLook:
		o.handler.Drained() // the news of unloaded code must come before the look
		o.handler.Look(p.Process)
		o.lookAtLibraries(p)
		defer p.ring.release()
	default:
		p.ring.damaged = true
	}
	p.ring.advance(p.front.size)
}

func (o *observer) deliverCall(p *process) {
	payload, rows := p.front.payload, o.config.Table.Rows
	if len(payload) < callHeaderBytes {
		p.ring.damaged = true
		return
	}
	header, call := *overlay[cCallRecord](payload), &o.call
	if int(header.row) >= len(rows) || len(payload) < callHeaderBytes+8*len(rows[header.row].Values) {
		p.ring.damaged = true
		return
	}
	call.Hook, call.Row = rows[header.row].Hook, int(header.row)
	call.Time, call.Serial, call.Stack = p.front.time, p.Serial, uint32(header.stack)
	call.Thread, call.Result, call.Unread = uint32(header.thread), uint64(header.result), uint16(header.unread)
	call.Returned, call.Failed = header.returned != 0, header.failed != 0
	call.Values, payload = call.Values[:0], payload[callHeaderBytes:]
	for range call.Hook.Values {
		call.Values, payload = append(call.Values, order.Uint64(payload)), payload[8:]
	}
	call.Blob = append(call.Blob[:0], payload...)
	o.handler.Call(call)
}
