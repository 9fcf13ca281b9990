package ledger

import (
	"encoding/binary"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

// stackTable has each frame once, and then the stacks as lists of the frames' places.
func (s schema) stackTable(n wire.Number, t *stackTable) {
	c := s.Codec
	type entry struct {
		id     events.StackID
		places string
		storedStack
	}
	s.Message(n, func() {
		wire.Each(c, 1, t.frames, func(f *events.Frame) { wire.Frame(c, f) }, func(f events.Frame) {
			s.Require(int(t.intern(f)) == len(t.frames)-1 && s.b.used.load[stackRoom]+t.bytes <= maxStackBytes, "frame")
		})
		var e entry
		wire.Each(c, 2, t.ids(), func(id *events.StackID) {
			if e = (entry{}); !s.Reading() {
				e = entry{*id, packPlaces(t.stacks[*id].frames), t.stacks[*id]}
			}
			wire.Uint(c, 1, &e.id)
			wire.String(c, 2, &e.places)
			wire.Bool(c, 3, &e.truncated)
			wire.String(c, 4, &e.note)
			wire.String(c, 5, &e.purpose)
		}, func(events.StackID) {
			var valid bool
			e.frames, valid = unpackPlaces([]byte(e.places), len(t.frames))
			if s.Require(valid && e.id != 0 && s.b.stackTables[e.id] == nil && s.b.used.load[stackRoom]+t.bytes <= maxStackBytes,
				"stack") {
				t.put(e.id, e.storedStack)
				s.b.stackTables[e.id] = t
			}
		})
	})
}

func packPlaces(places []uint32) string {
	var data []byte
	for _, place := range places {
		data = binary.AppendUvarint(data, uint64(place))
	}
	return string(data)
}

func unpackPlaces(data []byte, frames int) (places []uint32, valid bool) {
	places = make([]uint32, 0, min(len(data), maxFrames))
	for len(data) > 0 {
		place, size := binary.Uvarint(data)
		if size <= 0 || place >= uint64(frames) || len(places) == maxFrames {
			return nil, false
		}
		places, data = append(places, uint32(place)), data[size:]
	}
	return places, true
}

// spelledOutStacks reads the stacks of version 1, which has no owner that can be trusted.
func (s schema) spelledOutStacks(n wire.Number) {
	wire.Each(s.Codec, n, nil, func(stack *events.Stack) { wire.Stack(s.Codec, stack) }, func(stack events.Stack) {
		s.b.nameStack(0, &stack)
	})
}
