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
	// abandoned says that the writers have gone, and so will finish no record.
	abandoned bool
	// damaged says that records were skipped, since they made no sense.
	damaged bool
}

// record's payload is valid until the ring is advanced.
type record struct {
	kind    uint16
	size    uint64
	time    uint64
	payload []byte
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

// peek returns the next record. Its size is 0 at the fence, and where a writer has yet to finish.
func (r *ring) peek() (found record) {
	for r.next < r.end {
		at := r.next & uint64(len(r.data)-1)
		first := (*atomic.Uint64)(unsafe.Pointer(&r.data[at])).Load()
		header := overlay[cRecord](r.data[at:])
		size, kind, payloadBytes := uint64(uint32(first)), uint16(first>>32), first>>48
		switch {
		case kind == recordUnfinished && !r.abandoned:
			return record{}
		case first == 0: // the writer was killed before it could write the size
			r.next += recordAlignment
		case size%recordAlignment != 0 || size < recordHeaderBytes+payloadBytes || size > min(r.end-r.next, uint64(len(r.data))-at):
			r.next, r.damaged = r.end, true
		case kind == recordUnfinished || kind == recordPadding:
			r.next += size
		default:
			return record{kind, size, uint64(header.time), r.data[at+recordHeaderBytes:][:payloadBytes]}
		}
	}
	return record{}
}

// blocked reports whether peek stopped at a record that is still being written.
func (r *ring) blocked() bool { return r.next < r.end }

func (r *ring) advance(size uint64) {
	if r.next += size; r.next-r.released >= releaseEvery {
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
