package loader

import (
	"slices"
	"testing"

	"github.com/cilium/ebpf/link"

	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
)

func TestTheOldestIdleProcessesOfACrowdAreParked(t *testing.T) {
	const forked, spawned = 1, 0
	for name, c := range map[string]struct {
		forked    uint32
		count     int
		idleSince uint64
		want      []uint32
	}{
		"a few children":   {forked, maxIdleForked, 1, nil},
		"two more":         {forked, maxIdleForked + 2, 1, []uint32{1, 2}},
		"young children":   {forked, 100, uint64(2 * idleAfter), nil},
		"that have called": {forked, 100, 0, nil},
		"a few programs":   {spawned, maxIdle, 1, nil},
		"one more":         {spawned, maxIdle + 1, 1, []uint32{1}},
	} {
		all := &tracker{processes: map[uint32]*process{}}
		for i := range uint32(c.count) {
			u := fileUse(7, library.Contents{Runtime: true})
			u.attached[usualHooks] = &attachment{links: make([]link.Link, 1)}
			p := &process{Process: source.Process{Serial: i + 1}, uses: []*use{u}, idleSince: c.idleSince}
			p.ids.Forked, all.processes[p.Serial] = c.forked, p
		}
		var got []uint32
		for _, p := range all.toPark(uint64(2 * idleAfter)) {
			got = append(got, p.Serial)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %v are parked, want %v", name, got, c.want)
		}
	}
}

func TestAProcessThatIsStartingItsDriverIsNotIdle(t *testing.T) {
	p := &process{uses: []*use{
		fileUse(7, library.Contents{Runtime: true, Dispatches: 1}), fileUse(8, library.Contents{Runtime: true, Device: testDevice}),
	}}
	if p.isStarting(evidence{unopened: []string{testDevice}}) || !p.isStarting(evidence{unready: []string{testDevice}}) {
		t.Error("it is starting once its device is open, and not before")
	}
}
