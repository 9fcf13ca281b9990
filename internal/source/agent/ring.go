package agent

import (
	"sync/atomic"
	"unsafe"
)

const (
	recordAlignment   = 16
	recordHeaderBytes = uint64(unsafe.Sizeof(cRecord{}))
	// releaseEvery is how much is read before a waiting writer gets the room.
	releaseEvery = 16 << 10
)

// ring reads what one process writes. The process can write anything anywhere in it.
type ring struct {
	header *cRing
	data   []byte
	// The records from next to end are to be read; those from released to next have been.
	released, next, end uint64
	// front is the record at next, once peek has found it.
	front record
	// abandoned says that the writers have gone, and so will finish no record.
	abandoned bool
	// damaged says that records were skipped, since they made no sense.
	damaged bool
}

// record is a checked copy of a record's header.
type record struct {
	kind, payloadBytes uint64
	size, time         uint64
}

func newRing(memory []byte) *ring {
	return &ring{header: overlay[cRing](memory), data: memory[ringHeaderBytes:]}
}

// fence makes what was reserved so far readable. Each later record has a later time than the present.
func (r *ring) fence() {
	r.end = longWord(&r.header.head).Add(1<<positionBits) & (1<<positionBits - 1)
	if r.end-r.next > uint64(len(r.data)) || r.end%recordAlignment != 0 {
		r.end, r.damaged = r.next, true
	}
}

// unread returns how many bytes are waiting, those behind the fence too.
func (r *ring) unread() uint64 {
	return longWord(&r.header.head).Load()&(1<<positionBits-1) - r.next
}

// peek puts the next record in front. It fails at the fence, and where a writer has yet to finish.
func (r *ring) peek() bool {
	for r.next < r.end {
		at := r.next & uint64(len(r.data)-1)
		first := (*atomic.Uint64)(unsafe.Pointer(&r.data[at])).Load()
		size, kind, payloadBytes := uint64(uint32(first)), first>>32&0xffff, first>>48
		switch {
		case kind == recordUnfinished && !r.abandoned:
			return false
		case first == 0: // the writer was killed before it could write the size
			r.next += recordAlignment
		case size%recordAlignment != 0 || size < recordHeaderBytes+payloadBytes ||
			size > min(r.end-r.next, uint64(len(r.data))-at):
			r.next, r.damaged = r.end, true
		case kind == recordUnfinished || kind == recordPadding:
			r.next += size
		default:
			r.front = record{kind, payloadBytes, size, uint64(overlay[cRecord](r.data[at:]).time)}
			return true
		}
	}
	return false
}

// blocked reports whether peek stopped at a record that is still being written.
func (r *ring) blocked() bool { return r.next < r.end }

// payload is the front record's, and valid until advance.
func (r *ring) payload() []byte {
	return r.data[r.next&uint64(len(r.data)-1)+recordHeaderBytes:][:r.front.payloadBytes]
}

func (r *ring) advance() {
	if r.next += r.front.size; r.next-r.released >= releaseEvery {
		r.release()
	}
}

// release gives the room back to the writers, who need it to be zero.
func (r *ring) release() {
	for r.released < r.next {
		part := r.data[r.released&uint64(len(r.data)-1):]
		part = part[:min(uint64(len(part)), r.next-r.released)]
		clear(part)
		r.released += uint64(len(part))
	}
	longWord(&r.header.tail).Store(r.released)
}
