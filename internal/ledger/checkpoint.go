package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/wire"
)

// A checkpoint is a message in the wire format of Protocol Buffers, and the
// checkpoint*.go files are its schema. Recordings hold checkpoints, so:
//
//   - a field's number and meaning never change, and a number is never used again;
//   - a new field takes the next number, and its absence must make sense;
//   - checkpointVersion rises only when older readers must refuse the result, and
//     every older version stays readable;
//   - no limit that a reader enforces may be lowered.
//
// Whatever can be derived (indexes, counts of children, room used) is left out.
const checkpointVersion = 2

// schema describes the books to a codec, for writing and reading alike. Since a
// checkpoint may be forged, reading checks all that the ledger relies on.
type schema struct {
	*wire.Codec
	b *Books
}

// Checkpoint returns the whole state. Equal states give equal bytes.
func (b *Books) Checkpoint() *events.Checkpoint {
	return &events.Checkpoint{State: wire.Encode(func(c *wire.Codec) { schema{c, b}.books() })}
}

func (b *Books) restore(state []byte) error {
	restored := newBooks(b.ceiling)
	if err := wire.Decode(state, func(c *wire.Codec) { schema{c, restored}.books() }); err != nil {
		b.gaps.add(maxTime, events.Gap{Kind: events.GapLostEvents,
			Detail: "the checkpoint that the stream starts with could not be read"})
		return fmt.Errorf("restore a checkpoint: %w", err)
	}
	restored.watchers, restored.limits = b.watchers, b.limits
	*b = *restored
	return nil
}

func (s schema) books() {
	c, b := s.Codec, s.b
	s.version(1)
	s.Message(2, func() { wire.Start(c, &b.start) })
	s.time(3, &b.now)
	wire.Uint(c, 4, &b.calls)
	wire.Uint(c, 5, &b.lostEvents)
	wire.Uint(c, 6, &b.forgotten)
	wire.Bool(c, 7, &b.deep)
	wire.Strings(c, 8, &b.libraries, maxListLength)
	s.gaps(9, &b.gaps)
	wire.Each(c, 10, b.apis[1:], func(name *string) { wire.String(c, 1, name) }, func(name string) { b.api(name) })
	wire.Each(c, 11, b.namedCalls(), func(v *events.Call) { wire.Call(c, v) }, b.nameCall)
	wire.Each(c, 12, b.allTypes(), func(v *events.Type) { wire.Type(c, v) }, b.nameType)
	s.spelledOutStacks(13)
	refused := b.refusedStacks
	wire.Uint(c, 14, &refused)
	b.refusedStacks = max(b.refusedStacks, refused)
	s.account(15, &b.total)
	wire.Each(c, 16, slices.DeleteFunc(slices.Clone(b.devices), func(d *device) bool { return d == nil }), s.device, s.addDevice)
	wire.Each(c, 17, b.processes, s.process, s.addProcess)
	s.Message(18, s.journal)
	s.stackTable(19, b.commonStacks)
	s.gaps(20, &b.jointGaps)
	wire.Uint(c, 21, &b.forgottenUntidy)
	wire.Uint(c, 22, &b.backlog.peak)
}

func (s schema) version(n wire.Number) {
	var version uint64
	if !s.Reading() {
		version = checkpointVersion
	}
	wire.Uint(s.Codec, n, &version)
	if version > checkpointVersion {
		s.Fail(fmt.Errorf("it has version %d, and this release reads up to %d: upgrade gpumemtop", version, checkpointVersion))
	}
	s.Require(version != 0, "version")
}

func (b *Books) namedCalls() (calls []events.Call) {
	for _, id := range slices.Sorted(maps.Keys(b.callNames)) {
		calls = append(calls, *b.callNames[id])
	}
	return calls
}

func (b *Books) allTypes() (types []events.Type) {
	for _, t := range &b.types {
		if t.Type != (events.Type{}) {
			types = append(types, t.Type)
		}
	}
	return types
}

func (s schema) device(item **device) {
	c, d := s.Codec, made(item)
	wire.Device(c, &d.Device)
	s.account(5, &d.memory)
	s.figure(6, &d.driver)
	s.figure(7, &d.unowned)
	s.timeline(8, &d.driverTimeline)
	wire.MaybeUint(c, 9, &d.utilisation)
	wire.Maybe(c, 10, &d.celsius, func(v *int32) { wire.Int(c, 1, v) })
	wire.MaybeUint(c, 11, &d.milliwatts)
}

func (s schema) addDevice(d *device) {
	if s.b.nameDevice(d.Device); s.Require(s.b.knownDevice(d.ID) == d.ID, "number of devices") {
		s.b.devices[d.ID] = d
	}
}

// made returns what an item points to, which it first makes if it is being read.
func made[T any](item **T) *T {
	if *item == nil {
		*item = new(T)
	}
	return *item
}

// journal has only the postings that a failing release could still need.
func (s schema) journal() {
	c, j := s.Codec, &s.b.journal
	var needed []posting
	if !s.Reading() {
		for number := s.b.oldestOpenPosting(); number < j.count; number++ {
			needed = append(needed, *j.posting(number))
		}
	}
	wire.Uint(c, 1, &j.count)
	wire.List(c, 2, &needed, journalLength, func(q *posting) {
		s.time(1, &q.at)
		wire.Int(c, 2, &q.change)
		wire.Uint(c, 3, &q.process)
		wire.Uint(c, 4, &q.site)
		wire.Uint(c, 5, &q.device)
		s.class(6, &q.class)
	})
	for i, q := range needed {
		*j.posting(j.count - uint64(len(needed)-i)) = q
	}
}

func (b *Books) oldestOpenPosting() uint64 {
	oldest := b.journal.count
	for _, p := range b.processes {
		for _, page := range p.objects.pages {
			for i := range page {
				if o := &page[i]; o.state == freed && p.siteOf(o).journalled() && b.journal.has(o.posting) {
					oldest = min(oldest, o.posting)
				}
			}
		}
	}
	return oldest
}
