package ledger

import "github.com/gpumemtop/gpumemtop/internal/ledger/wire"

func (s schema) failure(p *process, f *failure) {
	c, state := s.Codec, &f.state
	s.origin(1, &f.origin)
	if s.Reading() { // version 1 had no more of the detail than this
		wire.String(c, 2, &f.Error)
		wire.Bool(c, 3, &f.OutOfMemory)
	}
	wire.Uint(c, 4, &f.size)
	s.deviceID(5, &f.device)
	wire.Uint(c, 6, &f.count)
	s.time(7, &f.first)
	s.time(8, &f.last)
	wire.Bool(c, 9, &f.recovered)
	wire.List(c, 10, &state.holders, maxHolders, func(h *holder) {
		wire.Uint(c, 1, &h.process)
		wire.Int(c, 2, &h.pid)
		wire.String(c, 3, &h.name)
		s.figure(4, &h.traced)
		s.figure(5, &h.driver)
	})
	if !s.Message(11, func() { wire.Failure(c, &f.Failure) }) {
		state.at = f.first
	}
	s.Message(12, func() { s.failureState(p, state) })
}

func (s schema) failureState(p *process, state *failureState) {
	c := s.Codec
	onePart := func(v *part) { s.part(p, v) }
	s.time(1, &state.at)
	s.figure(2, &state.device)
	wire.Uint(c, 3, &state.held)
	wire.List(c, 4, &state.parts, maxParts, onePart)
	wire.List(c, 5, &state.pools, maxPools, func(l *poolState) {
		wire.String(c, 1, &l.name)
		wire.Uint(c, 2, &l.inUse)
		wire.Uint(c, 3, &l.reserved)
		wire.Uint(c, 4, &l.unseen)
		wire.Bool(c, 5, &l.watched)
		wire.List(c, 6, &l.parts, maxParts, onePart)
		wire.List(c, 7, &l.pins, maxPins, func(v *pin) {
			s.Message(1, func() { onePart(&v.part) })
			wire.Uint(c, 2, &v.segments)
			wire.Uint(c, 3, &v.pinned)
		})
	})
}
