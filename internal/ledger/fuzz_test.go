package ledger

import (
	"bytes"
	"math"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// askEverything returns the answer to every kind of question.
func askEverything(b *Books) (views []snapshot.Snapshot, histories []snapshot.History) {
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
	for seed := range byte(30) {
		f.Add(scripted.WildBytes(seed, 600), uint16(seed)*20)
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		stream := scripted.Wild(data)
		for _, limits := range []limits{defaultLimits, tinyLimits} {
			b := foldWithin(t, limits, stream)
			checkBalance(t, b)
			checkResumes(t, b, stream, 1+int(cut)%len(stream))
			checkExcerpt(t, b, cut)
		}
	})
}

// checkExcerpt chooses processes by the bits of a number.
func checkExcerpt(t *testing.T, b *Books, bits uint16) {
	var chosen []events.ProcessID
	for i, p := range b.processes {
		if bits>>(i%16)&1 != 0 {
			chosen = append(chosen, p.id)
		}
	}
	before := b.Checkpoint().State
	excerpt := foldWithin(t, b.limits, startingWith(b.CheckpointOf(chosen).State))
	equal(t, "the books are as they were", bytes.Equal(b.Checkpoint().State, before), true)
	equal(t, "processes of an excerpt", len(excerpt.processes), len(chosen))
	if b.forgotten == 0 {
		checkBalance(t, excerpt)
	}
}

// checkBalance compares the running totals with the objects that they stand for.
func checkBalance(t *testing.T, b *Books) {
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
	checkParts(t, b.Snapshot(everything))
}

// checkParts adds up the sites' parts of each peak.
func checkParts(t *testing.T, view *snapshot.Snapshot) {
	var joint uint64
	for _, p := range view.Processes {
		byTier, byPool := map[snapshot.Tier]uint64{}, map[string]uint64{}
		var backlog uint64
		var late bool
		for _, s := range p.Sites {
			byTier[s.Tier] += s.AtPeak.Bytes
			byPool[s.Pool] += s.AtPoolPeak.Bytes
			backlog += s.Backlog.Bytes
		}
		for _, pool := range p.Pools {
			if pool.InUse != nil {
				byPool[pool.Name] -= pool.InUse.Peak - pool.UnseenAtPeak
				late = late || pool.Late
			}
		}
		for name, rest := range byPool {
			equal(t, "what is left of the peaks of pool "+name, rest, 0)
		}
		equal(t, "parts of the peak", byTier[snapshot.TierCounted], p.Memory.Peak)
		equal(t, "parts of the backlog", backlog, p.Backlog.AtPeak.Bytes)
		if p.Heap != nil {
			equal(t, "parts of the heap's peak", byTier[snapshot.TierHeap], p.Heap.Peak)
		}
		if p.InUse != nil && !late {
			equal(t, "parts of the pools' peak", byTier[snapshot.TierInside], p.InUse.Peak)
		}
		joint += p.AtJointPeak
	}
	if view.Forgotten == 0 {
		equal(t, "parts of the joint peak", joint, view.Memory.Peak)
	}
}

func FuzzRestore(f *testing.F) {
	for seed := range byte(4) {
		f.Add(foldWithin(f, tinyLimits, scripted.Wild(scripted.WildBytes(seed, 120))).Checkpoint().State)
	}
	f.Fuzz(func(_ *testing.T, state []byte) { useIfRestored(state) })
}

var afterRestoring = scripted.Wild(scripted.WildBytes(9, 200))

// useIfRestored must not panic or hang, whatever the state holds.
func useIfRestored(state []byte) (restored bool) {
	b := newBooks(tinyLimits)
	if b.Apply([]events.Event{{Detail: &events.Checkpoint{State: state}}}) != nil {
		return false
	}
	askEverything(b)
	_ = b.Apply(afterRestoring)
	askEverything(b)
	b.Checkpoint()
	b.CheckpointOf([]events.ProcessID{1, 3})
	return true
}
