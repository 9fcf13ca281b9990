package aggregate

import (
	"time"

	"github.com/gpumemtop/gpumemtop/aggregate/internal/timeline"
	"github.com/gpumemtop/gpumemtop/aggregate/internal/wire"
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// time counts nanoseconds from the start of the trace.
func (s schema) time(n wire.Number, t *time.Duration) {
	wire.Int(s.Codec, n, t)
	s.Require(*t >= 0 && *t <= maxTime, "time")
}

// date counts from 1970.
func (s schema) date(n wire.Number, t *time.Time) {
	s.Message(n, func() {
		var seconds, nanoseconds int64
		if !s.Reading() {
			seconds, nanoseconds = t.Unix(), int64(t.Nanosecond())
		}
		wire.Int(s.Codec, 1, &seconds)
		wire.Int(s.Codec, 2, &nanoseconds)
		*t = time.Unix(seconds, nanoseconds).UTC()
	})
}

func (s schema) deviceID(n wire.Number, id *events.DeviceID) {
	wire.Uint(s.Codec, n, id)
	s.Require(s.b.knownDevice(*id) == *id, "device")
}

func (s schema) start(n wire.Number, v *events.Start) {
	s.Message(n, func() {
		s.date(1, &v.Time)
		wire.String(s.Codec, 2, &v.Host)
		wire.String(s.Codec, 3, &v.Version)
		wire.Bool(s.Codec, 4, &v.Stacks)
		wire.Bool(s.Codec, 5, &v.Heap)
	})
}

func (s schema) call(v *events.Call) {
	wire.Uint(s.Codec, 1, &v.ID)
	wire.String(s.Codec, 2, &v.Name)
	wire.String(s.Codec, 3, &v.API)
}

func (s schema) objectType(v *events.Type) {
	wire.Uint(s.Codec, 1, &v.ID)
	wire.String(s.Codec, 2, &v.Name)
	wire.String(s.Codec, 3, &v.API)
	wire.Uint(s.Codec, 4, &v.Role)
	wire.Bool(s.Codec, 5, &v.Deep)
}

func (s schema) stack(owned *ownedStack) {
	c, v := s.Codec, made(&owned.stack)
	wire.Uint(c, 1, &v.ID)
	wire.Uint(c, 2, &owned.owner)
	wire.List(c, 3, &v.Frames, s.b.limits.stackBytes/frameBytes, func(f *events.Frame) {
		wire.String(c, 1, &f.Function)
		wire.String(c, 2, &f.File)
		wire.Int(c, 3, &f.Line)
		wire.String(c, 4, &f.Module)
		wire.String(c, 5, &f.BuildID)
		wire.Uint(c, 6, &f.Offset)
		wire.Bool(c, 7, &f.Python)
	})
	wire.Bool(c, 4, &v.Truncated)
	wire.String(c, 5, &v.Note)
}

func (s schema) identity(n wire.Number, v *events.Process) {
	c := s.Codec
	s.Message(n, func() {
		wire.Int(c, 1, &v.PID)
		wire.Int(c, 2, &v.NSPID)
		wire.Int(c, 3, &v.PPID)
		s.date(4, &v.Started)
		wire.String(c, 5, &v.Name)
		wire.Strings(c, 6, &v.Command, maxCommandBytes)
		wire.String(c, 7, &v.User)
		wire.Bool(c, 8, &v.Launched)
		if s.Reading() || v.Container != nil {
			s.Message(9, func() { s.container(made(&v.Container)) })
		}
		wire.Bool(c, 10, &v.Bystander)
	})
}

func (s schema) container(v *events.Container) {
	wire.String(s.Codec, 1, &v.ID)
	wire.String(s.Codec, 2, &v.Name)
	wire.String(s.Codec, 3, &v.Pod)
	wire.String(s.Codec, 4, &v.Namespace)
}

func (s schema) gaps(n wire.Number, list *gapList) {
	wire.List(s.Codec, n, (*[]datedGap)(list), maxGapKinds+1, func(v *datedGap) {
		wire.String(s.Codec, 1, &v.Kind)
		wire.Uint(s.Codec, 2, &v.Count)
		wire.String(s.Codec, 3, &v.Detail)
		s.time(4, &v.last)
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
		wire.Bool(s.Codec, 3, &v.layered)
		s.Require(v.kind <= events.KindHeap && int(v.api) < len(s.b.apis), "kind or API")
	})
}
