package recording

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// An event is stored as its operation, its call, and the fields in which it differs
// from the last event with the same two. These are the bits of its mask, the
// commonest first. Each is followed by one varint, and so will any new one be.
const (
	fieldHandle = iota
	fieldSize
	fieldStack
	fieldThread
	fieldProcess
	fieldParent
	fieldClass // Type, ParentType, Kind and Traits, a byte each
	fieldDevice
	fieldOwner
	fieldFlags
	fieldOffset
	fieldDetail // the detail's length; it follows the last field
)

const predictorSlots = 1024

// predictor is what writer and reader both remember since the last restart.
type predictor struct {
	last    [predictorSlots]events.Event // without Time, Handle and Detail
	handles [256]uint64                  // the last one of each type
	time    time.Duration
}

func (p *predictor) slot(op events.Op, call events.CallID) *events.Event {
	return &p.last[(uint(call)*8+uint(op))%predictorSlots]
}

func class(e *events.Event) uint64 {
	return uint64(e.Type) | uint64(e.ParentType)<<8 | uint64(e.Kind)<<16 | uint64(e.Traits)<<24
}

func zigzag(n int64) uint64   { return uint64(n<<1) ^ uint64(n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// blockEncoder keeps times apart from the rest, whose repeats they would break.
type blockEncoder struct {
	predictor
	count         int
	times, bodies []byte
	fields        []byte
	mask          uint64
	detail        coder
}

func (b *blockEncoder) size() int { return len(b.times) + len(b.bodies) }

func (b *blockEncoder) put(field int, value, predicted uint64) {
	if value != predicted {
		b.mask |= 1 << field
		b.fields = binary.AppendUvarint(b.fields, value)
	}
}

func (b *blockEncoder) add(e *events.Event) error {
	b.detail.data = b.detail.data[:0]
	if e.Detail != nil {
		if err := b.detail.encode(e.Detail); err != nil {
			return err
		}
	}
	last := b.slot(e.Op, e.Call)
	b.mask, b.fields = 0, b.fields[:0]
	b.put(fieldHandle, zigzag(int64(e.Handle-b.handles[e.Type])), 0)
	b.put(fieldSize, e.Size, last.Size)
	b.put(fieldStack, uint64(e.Stack), uint64(last.Stack))
	b.put(fieldThread, uint64(e.Thread), uint64(last.Thread))
	b.put(fieldProcess, uint64(e.Process), uint64(last.Process))
	b.put(fieldParent, e.Parent, last.Parent)
	b.put(fieldClass, class(e), class(last))
	b.put(fieldDevice, uint64(e.Device), uint64(last.Device))
	b.put(fieldOwner, e.Owner, last.Owner)
	b.put(fieldFlags, e.Flags, last.Flags)
	b.put(fieldOffset, e.Offset, last.Offset)
	b.put(fieldDetail, uint64(len(b.detail.data)), 0)
	*last, b.handles[e.Type] = *e, e.Handle
	last.Detail = nil

	at := max(b.time, e.Time)
	b.times = binary.AppendUvarint(b.times, uint64(at-b.time))
	b.time = at
	b.bodies = binary.AppendUvarint(append(b.bodies, byte(e.Op)), uint64(e.Call))
	b.bodies = append(append(binary.AppendUvarint(b.bodies, b.mask), b.fields...), b.detail.data...)
	b.count++
	return nil
}

// cursor reads varints. Once one is malformed, it gives zeros.
type cursor struct {
	data []byte
	at   int
	bad  bool
}

func (c *cursor) uvarint() uint64 {
	var value uint64
	for at, shift := c.at, uint(0); at < len(c.data) && shift < 64; at, shift = at+1, shift+7 {
		b := c.data[at]
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			c.at = at + 1
			return value
		}
	}
	c.at, c.bad = len(c.data), true
	return 0
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)-c.at) {
		c.at, c.bad = len(c.data), true
		return nil
	}
	c.at += int(n)
	return c.data[c.at-int(n) : c.at]
}

func (c *cursor) done() bool { return c.at == len(c.data) }

type blockDecoder struct {
	predictor
	details detailDecoder
}

// decode fills all of out.
func (b *blockDecoder) decode(out []events.Event, timeData, bodyData []byte) error {
	times, bodies := cursor{data: timeData}, cursor{data: bodyData}
	for i := range out {
		if bodies.done() {
			return errMalformed
		}
		op := events.Op(bodies.data[bodies.at])
		bodies.at++
		call := events.CallID(bodies.uvarint())
		last := b.slot(op, call)
		handleStep, detailLength := applyFields(last, &bodies)
		step := times.uvarint()
		if step > uint64(math.MaxInt64-b.time) {
			return fmt.Errorf("%w: its clock runs over", errMalformed)
		}
		b.time += time.Duration(step)
		b.handles[last.Type] += uint64(unzigzag(handleStep))

		e := &out[i]
		*e = *last
		e.Op, e.Call, e.Time, e.Handle = op, call, b.time, b.handles[last.Type]
		if detailLength > 0 {
			var err error
			if e.Detail, err = b.details.decode(bodies.take(detailLength)); err != nil {
				return err
			}
		}
	}
	if times.bad || bodies.bad || !times.done() || !bodies.done() {
		return errMalformed
	}
	return nil
}

// applyFields reads a mask and its fields into e.
func applyFields(e *events.Event, bodies *cursor) (handleStep, detailLength uint64) {
	for mask := bodies.uvarint(); mask != 0; mask &= mask - 1 {
		value := bodies.uvarint()
		switch bits.TrailingZeros64(mask) {
		case fieldHandle:
			handleStep = value
		case fieldSize:
			e.Size = value
		case fieldStack:
			e.Stack = events.StackID(value)
		case fieldThread:
			e.Thread = uint32(value)
		case fieldProcess:
			e.Process = events.ProcessID(value)
		case fieldParent:
			e.Parent = value
		case fieldClass:
			e.Type, e.ParentType = events.TypeID(value), events.TypeID(value>>8)
			e.Kind, e.Traits = events.Kind(value>>16), events.Traits(value>>24)
		case fieldDevice:
			e.Device = events.DeviceID(value)
		case fieldOwner:
			e.Owner = value
		case fieldFlags:
			e.Flags = value
		case fieldOffset:
			e.Offset = value
		case fieldDetail:
			detailLength = value
		}
	}
	return handleStep, detailLength
}
