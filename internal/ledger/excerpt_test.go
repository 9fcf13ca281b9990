package ledger

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// twoUsers has the word "secret" in all that is private to its second process.
func twoUsers() (trace *scripted.Trace, mine, theirs scripted.Process) {
	trace = scripted.New()
	mine, theirs = startAs(trace, 1, "mine"), startAs(trace, 2, "theirs")
	trace.Last().Detail.(*events.Process).Command = []string{"secret"}
	secret := theirs.At(events.Frame{Function: "secret", Text: "secret()"})
	secret.Block(secret.Segment(1000), 0, 10)
	secret.RunOut(scripted.Mem, 1, "secret")
	trace.Info(theirs.ID, &events.Gap{Kind: events.GapLostEvents, Count: 3, Detail: "secret"})
	trace.Info(theirs.ID, &events.Survivors{Children: []events.Survivor{{Name: "secret"}}})
	trace.Info(0, &events.Stack{ID: 900, Frames: []events.Frame{{Function: "secret, as format 1 has it"}}})
	trace.Sample(events.DriverUse{Process: theirs.ID, Device: scripted.GPU0, Bytes: 1500})
	mine.Release(mine.Line(1).Buffer(100))
	mine.Line(2).Buffer(30)
	mine.Line(3).RunOut(scripted.Mem, 5000, "")
	return trace, mine, theirs
}

func TestAnExcerptHoldsNothingOfOthersAndDestroysNothing(t *testing.T) {
	trace, mine, _ := twoUsers()
	b := foldWithin(t, defaultLimits, trace.Events)
	whole := b.Checkpoint().State
	state := b.CheckpointOf([]events.ProcessID{mine.ID}).State
	equal(t, "the books are as they were", bytes.Equal(b.Checkpoint().State, whole), true)
	equal(t, "secrets in the whole and in the excerpt",
		[2]bool{bytes.Contains(whole, []byte("secret")), bytes.Contains(state, []byte("secret"))}, [2]bool{true})
	view := fold(t, startingWith(state))
	checkParts(t, view)
	equal(t, "totals", [4]uint64{view.Memory.Peak, view.Calls, view.LostEvents, uint64(view.Certainty)}, [4]uint64{100, 4})
	want := b.Snapshot(everything).Processes[0]
	want.AtJointPeak, want.Sites[1].AtJointPeak = 100, want.Sites[1].AtPeak
	equal(t, "processes", view.Processes, []snapshot.Process{want})
}

func TestAnExcerptPassesEveryTextThroughItsRewriter(t *testing.T) {
	trace, _, _ := twoUsers()
	all := func(events.ProcessID, *events.Process, bool) bool { return true }
	checkpoint := foldWithin(t, defaultLimits, trace.Events).Checkpoint()
	same, err := Excerpt(checkpoint, all, func(_ events.ProcessID, detail events.Detail) events.Detail { return detail })
	equal(t, "error", err, nil)
	equal(t, "with nothing changed", fold(t, startingWith(same.State)), fold(t, trace.Events))
	bare, err := Excerpt(checkpoint, all, func(events.ProcessID, events.Detail) events.Detail { return nil })
	equal(t, "error", err, nil)
	for _, text := range []string{"secret", "mine", "theirs", "node", "main.c", "Card"} {
		equal(t, text, bytes.Contains(bare.State, []byte(text)), false)
	}
	equal(t, "figures", fold(t, startingWith(bare.State)).Memory.Peak, 1100)
}

func TestAnExcerptCanKeepTheOutlineOfOthers(t *testing.T) {
	trace, mine, _ := twoUsers()
	state := foldWithin(t, defaultLimits, trace.Events).Excerpt(
		func(id events.ProcessID, _ *events.Process, _ bool) bool { return id == mine.ID },
		func(_ events.ProcessID, detail events.Detail) events.Detail {
			if identity, ok := detail.(*events.Process); ok {
				return &events.Process{PID: identity.PID, Name: identity.Name}
			}
			return detail
		}).State
	equal(t, "secrets", bytes.Contains(state, []byte("secret")), false)
	other := fold(t, startingWith(state)).Processes[1]
	equal(t, "the other", fmt.Sprint(other.Name, other.Traced, *other.DriverBytes, *other.Total, len(other.Sites), len(other.Pools)),
		"theirsfalse 1500 1000 0 0")
}

func TestAnExcerptNarrowsTheTotals(t *testing.T) {
	trace := scripted.New()
	a, b, c := trace.Start("a"), trace.Start("b"), trace.Start("c")
	a.Release(a.Buffer(100))
	b.Release(b.Buffer(50))
	c.Buffer(1000)
	a.Buffer(1)

	books := foldWithin(t, defaultLimits, trace.Events)
	books = foldWithin(t, defaultLimits, startingWith(books.CheckpointOf([]events.ProcessID{a.ID}).State))
	view := books.Snapshot(everything)
	equal(t, "one process", figuresOf(view.Memory), figures{100, 101, 100})
	equal(t, "its device", view.Devices[0].Memory, view.Memory)
	equal(t, "its gaps", view.Processes[0].Gaps, nil)

	books = foldWithin(t, defaultLimits, trace.Events)
	books = foldWithin(t, defaultLimits, startingWith(books.CheckpointOf([]events.ProcessID{a.ID, b.ID}).State))
	view = books.Snapshot(everything)
	equal(t, "two processes", figuresOf(view.Memory), figures{100, 151, 150})
	equal(t, "certainty of the sum, and of one", [2]snapshot.Certainty{view.Certainty, view.Processes[0].Certainty},
		[2]snapshot.Certainty{snapshot.LowerBound})
}
