package agent

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/source"
)

const testRingBytes = 1024

var oneValue = apis.NewTable(&apis.API{Hooks: []apis.Hook{{Symbol: "f", Values: []apis.Value{apis.Arg(1)}}}})

func observerOf(rings ...*ring) (*observer, *transcript) {
	told := new(transcript)
	o := &observer{job: &Job{state: new(cJob)}, config: source.Config{Table: oneValue}, handler: told}
	o.call.Values = make([]uint64, apis.MaxValues)
	for _, r := range rings {
		o.reporting = append(o.reporting, &process{ring: r})
	}
	return o, told
}

func emptyRing() *ring { return newRing(make([]byte, ringHeaderBytes+testRingBytes)) }

// write reserves a call whose value is its time, and writes as much of its header as it is told.
func write(r *ring, time uint64, size uint32, kind uint16) {
	const reserved = 48
	at := r.data[uint64(r.header.head)%testRingBytes:]
	r.header.head += reserved
	if size > 0 {
		*overlay[cRecord](at) = cRecord{size: u32(size), kind: u16(kind), payload_bytes: u16(callHeaderBytes + 8), time: u64(time)}
		order.PutUint64(at[int(recordHeaderBytes)+callHeaderBytes:], time)
	}
}

func calls(times ...uint64) (lines []string) {
	for _, time := range times {
		lines = append(lines, fmt.Sprintf("f [%d]", time))
	}
	return lines
}

func TestRingsAreMergedInOrderOfTimeUpToTheCutoff(t *testing.T) {
	rings := []*ring{emptyRing(), emptyRing(), emptyRing()}
	for i, times := range [][]uint64{{1, 5, 6, 20}, {2, 3, 9}, {4, 7, 8, 11}} {
		for _, time := range times {
			write(rings[i], time, 48, recordCall)
		}
	}
	o, told := observerOf(rings...)
	if o.readUntil(10); !slices.Equal(told.lines, calls(1, 2, 3, 4, 5, 6, 7, 8, 9)) {
		t.Errorf("up to 10: %q", told.lines)
	}
	if o.readUntil(30); !slices.Equal(told.lines[9:], calls(11, 20)) {
		t.Errorf("up to 30: %q", told.lines)
	}
}

// One thread was killed with its record half written, and one before it could write anything.
func TestCallsBehindAnUnfinishedRecordSurviveAKill(t *testing.T) {
	killed, other := emptyRing(), emptyRing()
	write(killed, 1, 48, recordUnfinished)
	write(killed, 2, 0, recordUnfinished)
	write(killed, 3, 48, recordCall)
	write(other, 5, 48, recordCall)
	o, told := observerOf(killed, other)
	killed.abandoned, o.reporting[0].endedAt = true, 4
	if o.readUntil(10); !slices.Equal(told.lines, []string{"f [3]", "end", "f [5]"}) || killed.damaged {
		t.Errorf("%q, damaged %t", told.lines, killed.damaged)
	}
}

func TestRecordOfNoSenseIsALoss(t *testing.T) {
	r := emptyRing()
	write(r, 1, 4096, recordCall)
	o, told := observerOf(r)
	o.readUntil(10)
	if o.reportLosses(); !slices.Equal(told.lines, []string{"lost_events"}) {
		t.Errorf("%q", told.lines)
	}
}

func FuzzRing(f *testing.F) {
	seed := emptyRing()
	write(seed, 1, 48, recordCall)
	write(seed, 2, 48, recordStack)
	f.Add(seed.data[:96], uint64(96))
	f.Fuzz(func(t *testing.T, data []byte, head uint64) {
		r := emptyRing()
		copy(r.data, data)
		r.header.head, r.abandoned = u64(head), true
		o, told := observerOf(r)
		if o.readUntil(math.MaxUint64); len(told.lines) == 0 || told.lines[len(told.lines)-1] != "end" || r.next > testRingBytes {
			t.Errorf("read %d bytes as %q", r.next, told.lines)
		}
	})
}
