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
	detail        []byte
}

func (b *blockEncoder) size() int { return len(b.times) + len(b.bodies) }

func (b *blockEncoder) put(field int, value, predicted uint64) {
	if value != predicted {
		b.mask |= 1 << field
		b.fields = binary.AppendUvarint(b.fields, value)
	}
}

func (b *blockEncoder) add(e *events.Event) (err error) {
	b.detail = b.detail[:0]
	if e.Detail != nil {
		if b.detail, err = encodeDetail(b.detail, e.Detail); err != nil {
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
	b.put(fieldDetail, uint64(len(b.detail)), 0)
	*last, b.handles[e.Type] = *e, e.Handle
	last.Detail = nil

	at := max(b.time, e.Time)
	b.times = binary.AppendUvarint(b.times, uint64(at-b.time))
	b.time = at
	b.bodies = binary.AppendUvarint(append(b.bodies, byte(e.Op)), uint64(e.Call))
	b.bodies = append(append(binary.AppendUvarint(b.bodies, b.mask), b.fields...), b.detail...)
	b.count++
	return nil
}

// uvarintAt returns a number and the position after it, which is beyond the data's
// end if the number is malformed. It is small enough to inline, which keeps the
// position in a register and so doubles the speed of decoding.
func uvarintAt(data []byte, at int) (value uint64, next int) {
	for shift := uint(0); at < len(data) && shift < 64; shift += 7 {
		b := data[at]
		at++
		value |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return value, at
		}
	}
	return 0, len(data) + 1
}

type blockDecoder struct {
	predictor
	details detailDecoder
}

// decode fills all of out.
func (b *blockDecoder) decode(out []events.Event, times, bodies []byte) error {
	if err := b.decodeBodies(out, bodies); err != nil {
		return err
	}
	now, at := b.time, 0
	for i := range out {
		var step uint64
		if step, at = uvarintAt(times, at); step > uint64(math.MaxInt64-now) {
			return fmt.Errorf("%w: its clock runs over", errMalformed)
		}
		now += time.Duration(step)
		out[i].Time = now
	}
	if b.time = now; at != len(times) {
		return errMalformed
	}
	return nil
}

func (b *blockDecoder) decodeBodies(out []events.Event, data []byte) (err error) {
	at := 0
	for i := range out {
		if at >= len(data) {
			return errMalformed
		}
		var call, mask, value, handleStep, detailLength uint64
		op := events.Op(data[at])
		call, at = uvarintAt(data, at+1)
		mask, at = uvarintAt(data, at)
		e, last := &out[i], b.slot(op, events.CallID(call))
		*e = *last
		for ; mask != 0; mask &= mask - 1 {
			value, at = uvarintAt(data, at)
			switch field := bits.TrailingZeros64(mask); field {
			case fieldHandle:
				handleStep = value
			case fieldSize:
				e.Size, last.Size = value, value
			case fieldStack:
				e.Stack, last.Stack = events.StackID(value), events.StackID(value)
			case fieldThread:
				e.Thread, last.Thread = uint32(value), uint32(value)
			case fieldDetail:
				detailLength = value
			default:
				setRareField(last, field, value)
				*e = *last
			}
		}
		handle := b.handles[last.Type] + uint64(unzigzag(handleStep))
		e.Op, e.Call, e.Handle, b.handles[last.Type] = op, events.CallID(call), handle, handle
		if detailLength > 0 {
			if at > len(data) || detailLength > uint64(len(data)-at) {
				return errMalformed
			}
			if e.Detail, err = b.details.decode(data[at:][:detailLength]); err != nil {
				return err
			}
			at += int(detailLength)
		}
	}
	if at != len(data) {
		return errMalformed
	}
	return nil
}

func setRareField(e *events.Event, field int, value uint64) {
	switch field {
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
	}
}
