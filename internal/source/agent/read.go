package agent

import (
	"math"
	"time"
	"unsafe"
)

const (
	callHeaderBytes = int(unsafe.Sizeof(cCallRecord{}))
	// processEnd is a kind that no record in a ring can have.
	processEnd = 1 << 16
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
			if time := active[i].ring.front.time; time < active[first].ring.front.time {
				first, others = i, active[first].ring.front.time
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
	for p.ring.front.time <= others {
		o.deliver(p)
		if !p.peek(cutoff) {
			return false
		}
	}
	return true
}

// peek reports whether the ring has a record in front, from before the cutoff.
func (p *process) peek(cutoff uint64) bool {
	r := p.ring
	switch {
	case r.peek():
	case r.abandoned && !p.endTold:
		r.front = record{kind: processEnd, time: p.endedAt}
		return p.endedAt <= cutoff
	case !p.awaitWriter():
		return false
	}
	if r.front.time <= cutoff {
		return true
	}
	// What lies before the fence was stamped before it, so only a false clock can be late twice.
	if p.deferredAt == r.next+1 {
		r.front.time = cutoff
		return true
	}
	p.deferredAt = r.next + 1
	return false
}

// awaitWriter waits only once for a thread that a debugger or a signal has stopped.
func (p *process) awaitWriter() bool {
	for began := time.Now(); p.ring.blocked() && p.stuckAt != p.ring.next+1; {
		if time.Since(began) > writerPatience {
			p.stuckAt = p.ring.next + 1
		}
		if time.Sleep(writerPoll); p.ring.peek() {
			return true
		}
	}
	return false
}

func (o *observer) deliver(p *process) {
	switch p.ring.front.kind {
	case recordCall:
		o.deliverCall(p)
	case recordStack:
		if o.stacks != nil {
			o.stacks.Add(p.ring.payload())
		}
	case recordLook:
		o.handler.Drained() // the news of unloaded code must come before the look
		o.handler.Look(p.Process)
		o.lookAtLibraries(p)
		p.ring.advance()
		p.ring.release() // the process waits for this
		return
	case processEnd:
		o.handler.End(p.Serial, p.endedAt, p.replaced)
		p.endTold = true
	default:
		p.ring.damaged = true
	}
	p.ring.advance()
}

func (o *observer) deliverCall(p *process) {
	payload, rows := p.ring.payload(), o.config.Table.Rows
	if len(payload) < callHeaderBytes {
		p.ring.damaged = true
		return
	}
	header, call := overlay[cCallRecord](payload), &o.call
	if call.Row = int(header.row); call.Row >= len(rows) || len(payload) < callHeaderBytes+8*len(rows[call.Row].Values) {
		p.ring.damaged = true
		return
	}
	call.Hook = rows[call.Row].Hook
	call.Time, call.Serial, call.Stack = p.ring.front.time, p.Serial, uint32(header.stack)
	call.Thread, call.Result, call.Unread = uint32(header.thread), uint64(header.result), uint16(header.unread)
	call.Returned, call.Failed = header.returned != 0, header.failed != 0
	call.Values, payload = call.Values[:len(call.Hook.Values)], payload[callHeaderBytes:]
	for i := range call.Values {
		call.Values[i] = order.Uint64(payload[8*i:])
	}
	call.Blob = append(call.Blob[:0], payload[8*len(call.Values):]...)
	o.handler.Call(call)
}
