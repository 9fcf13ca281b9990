package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/scripted"
	"github.com/gpumemtop/gpumemtop/internal/snapshot"
)

const wildEventBytes = 12

// wildStream reads any bytes as events that obey no rule, among so few identifiers
// that they keep meeting.
func wildStream(data []byte) []events.Event {
	stream := scripted.New().Events
	var now time.Duration
	for d := range slices.Chunk(data[:len(data)/wildEventBytes*wildEventBytes], wildEventBytes) {
		now += []time.Duration{0, 0, time.Millisecond, time.Second, time.Minute, -time.Second}[d[0]%6]
		ops := []events.Op{events.OpCreate, events.OpCreate, events.OpCreate, events.OpRelease, events.OpRelease, events.OpUndoRelease, events.OpRetain, events.Op(d[1] / 8 % 9)}
		e := events.Event{
			Time: now, Op: ops[d[1]%8], Process: events.ProcessID(d[2]%3) + events.ProcessID(len(stream)/150), Thread: uint32(d[3] % 5),
			Type: events.TypeID(d[4] % 3), ParentType: events.TypeID(d[4] / 3 % 3), Handle: uint64(d[5] % 8), Parent: uint64(d[5] / 8 % 8),
			Size: []uint64{0, 1, 100, 1 << 40, math.MaxUint64}[d[6]%5], Owner: uint64(d[6] / 5 % 3), Kind: events.Kind(d[7] % 9), Traits: events.Traits(d[7] / 9 % 4),
			Stack: events.StackID(d[8] % 4), Device: events.DeviceID(d[9] % 4), Call: events.CallID(d[10] % 3),
		}
		if e.Op == events.OpInfo || e.Op == events.OpFail || d[11] > 230 {
			e.Detail = wildDetail(&e, d[11])
		}
		if d[11] > 230 {
			e.Op = events.OpInfo
		}
		stream = append(stream, e)
	}
	return stream
}

func wildDetail(e *events.Event, choice byte) events.Detail {
	details := []events.Detail{
		nil, &events.Deep{}, &events.Checkpoint{State: []byte{choice}}, &events.Libraries{Paths: []string{"/lib/a.so", ""}},
		&events.Failure{Error: "no", OutOfMemory: e.Thread%2 == 0},
		&events.Process{PID: int(e.Handle), Name: "\xff", Command: []string{"", "x"}, Container: &events.Container{Pod: "p"}, Started: time.Unix(int64(e.Size>>8), 5)},
		&events.Stack{ID: e.Stack, Frames: make([]events.Frame, e.Handle), Note: "n"},
		&events.Type{ID: e.Type, Name: "t", API: []string{"", "x", "heap"}[e.Call], Role: events.Role(e.Thread)},
		&events.Call{ID: e.Call, API: "y"},
		&events.Device{ID: e.Device, Key: "k", TotalBytes: e.Size},
		&events.DriverSample{Uses: []events.DriverUse{{Device: e.Device, Bytes: e.Size}, {Process: e.Process, Device: e.Device, Bytes: e.Handle, Unknown: e.Owner == 0}}},
		&events.Survivors{Children: []events.Survivor{{PID: -1}}},
		&events.Gap{Kind: events.GapKind(rune('a' + e.Handle + 8*e.Parent)), Count: e.Size},
	}
	return details[int(choice)%len(details)]
}

func wildBytes(seed byte, count int) []byte {
	data := make([]byte, count*wildEventBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// askEverything returns the answer to every kind of question.
func askEverything(b *books) (views []snapshot.Snapshot, histories []snapshot.History) {
	views = []snapshot.Snapshot{*b.Snapshot(everything), *b.Snapshot(snapshot.Query{AllSites: true, Since: b.now / 2})}
	for _, p := range b.processes {
		for _, o := range b.Objects(snapshot.ObjectQuery{Process: p.id, Limit: math.MaxInt}).Objects {
			history, _ := b.History(p.id, o.ID)
			histories = append(histories, history)
		}
	}
	return views, histories
}

func FuzzApply(f *testing.F) {
	for seed := range byte(60) {
		f.Add(wildBytes(seed, 600), uint16(seed)*10)
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		stream := wildStream(data)
		for _, limits := range []limits{defaultLimits, tinyLimits} {
			b := foldWithin(t, limits, stream)
			checkBalance(t, b)
			checkResumes(t, b, stream, 1+int(cut)%len(stream))
		}
	})
}

// checkBalance compares the running totals with the objects that they stand for.
func checkBalance(t *testing.T, b *books) {
	var whole uint64
	for _, p := range b.processes {
		if p.exited {
			continue
		}
		var held uint64
		for o := range p.objects.liveSince(0) {
			if p.siteOf(o).inMemory() {
				held += o.size
			}
			equal(t, "a live object is wanted", o.wanted() && o.references >= 0, true)
		}
		equal(t, "outstanding", [2]uint64{p.memory.Outstanding, p.memory.Allocated - p.memory.Freed}, [2]uint64{held, held})
		equal(t, "the peak covers it", p.memory.Peak >= held, true)
		whole += held
	}
	equal(t, "the whole", b.total.Outstanding, whole)
}

func FuzzRestore(f *testing.F) {
	for seed := range byte(4) {
		f.Add(foldWithin(f, tinyLimits, wildStream(wildBytes(seed, 120))).Checkpoint().State)
	}
	f.Fuzz(func(_ *testing.T, state []byte) { useIfRestored(state) })
}

var afterRestoring = wildStream(wildBytes(9, 200))

// useIfRestored must not panic or hang, whatever the state holds.
func useIfRestored(state []byte) (restored bool) {
	b := newBooks(tinyLimits)
	if b.apply([]events.Event{{Detail: &events.Checkpoint{State: state}}}) != nil {
		return false
	}
	askEverything(b)
	_ = b.apply(afterRestoring)
	askEverything(b)
	b.Checkpoint()
	return true
}
