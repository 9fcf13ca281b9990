package scripted

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

const wildEventBytes = 12

// Wild reads any bytes as events that obey no rule, among so few identifiers
// that they keep meeting.
func Wild(data []byte) []events.Event {
	stream := New().Events
	var now time.Duration
	for d := range slices.Chunk(data[:len(data)/wildEventBytes*wildEventBytes], wildEventBytes) {
		now += []time.Duration{0, 0, time.Millisecond, time.Second, time.Minute, -time.Second}[d[0]%6]
		ops := []events.Op{events.OpCreate, events.OpCreate, events.OpCreate, events.OpRelease, events.OpRelease,
			events.OpUndoRelease,
			events.OpRetain, events.Op(d[1] / 8 % 11)}
		e := events.Event{
			Time: now, Op: ops[d[1]%8], Process: events.ProcessID(d[2]%3) + events.ProcessID(len(stream)/150),
			Thread: uint32(d[3] % 5),
			Type:   []events.TypeID{0, Mem, Context, Tensor}[d[4]%4], ParentType: events.TypeID(d[4] / 4 % 3),
			Handle: uint64(d[5] % 8),
			Parent: uint64(d[5] / 8 % 8),
			Size:   []uint64{0, 1, 100, 1 << 40, math.MaxUint64}[d[6]%5], Owner: uint64(d[6] / 5 % 3), Kind: events.Kind(d[7] % 9),
			Traits: events.Traits(d[7] / 9 % 16),
			Stack:  events.StackID(d[8] % 4), Device: events.DeviceID(d[9] % 4), Call: events.CallID(d[10] % 3),
			Offset: []uint64{0, 100, 200, 1 << 40}[d[10]/3%4],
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
		&events.Failure{Error: "no", OutOfMemory: e.Thread%2 == 0, Unsure: e.Thread == 1, Pool: []string{"", "pytorch"}[e.Handle%2]},
		&events.Process{
			UID: []*uint32{nil, new(e.Thread)}[e.Handle%2], PID: int(e.Handle), Name: "\xff", Command: []string{"", "x"},
			Container: &events.Container{Pod: "p"}, Started: time.Unix(int64(e.Size>>8), 5),
		},
		&events.Stack{ID: e.Stack, Frames: make([]events.Frame, e.Handle), Note: "n"},
		&events.Type{ID: e.Type, Name: "t", API: []string{"", "x", "heap"}[e.Call], Role: events.Role(e.Thread)},
		&events.Call{ID: e.Call, API: "y", Submits: e.Thread > 1},
		&events.Device{ID: e.Device, Key: "k", TotalBytes: e.Size},
		&events.DriverSample{Uses: []events.DriverUse{
			{Device: e.Device, Bytes: e.Size, Utilisation: new(uint8(e.Stack)), Celsius: new(int32(-1))},
			{Process: e.Process, Device: e.Device, Bytes: e.Handle << 27, Unknown: e.Owner == 0,
				Utilisation: []*uint8{nil, new(uint8(e.Call))}[e.Thread%2]},
		}},
		&events.Totals{Uses: []events.DriverUse{{Process: e.Process, Device: e.Device, Bytes: e.Handle}}},
		&events.Survivors{Children: []events.Survivor{{PID: -1}}},
		&events.Gap{Kind: events.GapKind(rune('a' + e.Handle + 8*e.Parent)), Count: e.Size},
	}
	if e.Op == events.OpFail && choice%4 != 0 {
		choice = 4
	}
	return details[int(choice)%len(details)]
}

// WildBytes returns the input to Wild for some random events.
func WildBytes(seed byte, count int) []byte {
	data := make([]byte, count*wildEventBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}
