package ledger

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/ledger/timeline"
	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

// time counts nanoseconds from the start of the trace.
func (s schema) time(n wire.Number, t *time.Duration) {
	wire.Int(s.Codec, n, t)
	s.Require(*t >= 0 && *t <= maxTime, "time")
}

func (s schema) deviceID(n wire.Number, id *events.DeviceID) {
	wire.Uint(s.Codec, n, id)
	s.Require(s.b.knownDevice(*id) == *id, "device")
}

func (s schema) moment(n wire.Number, v *moment) {
	s.Message(n, func() {
		s.time(1, &v.at)
		wire.Bool(s.Codec, 2, &v.known)
	})
}

func (s schema) gaps(n wire.Number, list *gapList) {
	wire.List(s.Codec, n, (*[]datedGap)(list), maxGapKinds+1, func(v *datedGap) {
		wire.DatedGap(s.Codec, &v.Gap, func(n wire.Number) { s.time(n, &v.last) })
	})
}

func (s schema) usage(v *usage) {
	wire.Uint(s.Codec, 1, &v.Peak)
	s.time(2, &v.PeakAt)
	wire.Uint(s.Codec, 3, &v.Allocated)
	wire.Uint(s.Codec, 4, &v.Freed)
	wire.Uint(s.Codec, 5, &v.Allocations)
	wire.Uint(s.Codec, 6, &v.Frees)
	v.Outstanding = v.Allocated - v.Freed
}

func (s schema) account(n wire.Number, v *account) {
	s.Message(n, func() {
		s.Message(1, func() { s.usage(&v.usage) })
		s.timeline(2, &v.timeline)
	})
}

func (s schema) timeline(n wire.Number, v *timeline.Timeline) {
	span := func(span *timeline.Span) {
		width := span.End - span.Start
		s.time(1, &span.Start)
		s.time(2, &width)
		span.End = span.Start + width
		wire.Uint(s.Codec, 3, &span.Min)
		wire.Uint(s.Codec, 4, &span.Max)
		wire.Uint(s.Codec, 5, &span.Last)
	}
	s.Message(n, func() {
		wire.List(s.Codec, 1, &v.Past, machineSpans, span)
		s.Message(2, func() { span(&v.Current) })
	})
}

func (s schema) figure(n wire.Number, v *figure) {
	s.Message(n, func() {
		wire.Uint(s.Codec, 1, &v.bytes)
		wire.Bool(s.Codec, 2, &v.known)
	})
}

func (s schema) level(n wire.Number, v *snapshot.Level) {
	if !s.Reading() && *v == (snapshot.Level{}) {
		return
	}
	s.Message(n, func() {
		wire.Uint(s.Codec, 1, &v.Objects)
		wire.Uint(s.Codec, 2, &v.Bytes)
	})
}

func (s schema) origin(n wire.Number, v *origin) {
	s.Message(n, func() {
		wire.Uint(s.Codec, 1, &v.call)
		wire.Uint(s.Codec, 2, &v.stack)
	})
}

func (s schema) class(n wire.Number, v *class) {
	s.Message(n, func() {
		wire.Uint(s.Codec, 1, &v.kind)
		wire.Uint(s.Codec, 2, &v.api)
		layered, inside, pooled := v.layered(), v.inside(), v.pooled()
		wire.Bool(s.Codec, 3, &layered)
		wire.Bool(s.Codec, 4, &inside)
		wire.Bool(s.Codec, 5, &pooled)
		s.Require(v.kind <= events.KindHeap && int(v.api) < len(s.b.apis), "kind or API")
		var traits events.Traits
		if layered {
			traits |= events.Layered
		}
		if pooled {
			traits |= events.Pooled
		}
		*v = classOf(v.kind, v.api, traits, inside)
	})
}
