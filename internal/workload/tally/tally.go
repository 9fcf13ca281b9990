// Package tally is the generator's own account of the calls that it makes. It shares
// no code with the ledger, so that each can be checked against the other.
package tally

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
)

// MaxCalls limits the calls whose times a book lists. Figures cover all calls.
const MaxCalls = 100_000

// Book is the account of one process.
type Book struct {
	PID      int
	Platform string
	Device   string
	// Skipped says why the scenario cannot run here, and Notes what it left out.
	Skipped string
	Notes   []string

	Memory   Memory
	Handles  map[string]Handles // by type
	Failures map[string]uint64  // by FailureKey
	Calls    []Call
	// Unlisted is when the first call began that Calls had no room for, or 0.
	Unlisted int64
	Runtime  Runtime
	Clock    *Clock
}

// Remarks lists what the book has to say besides its figures.
func (b *Book) Remarks() []string {
	if b.Clock == nil {
		return b.Notes
	}
	return append(slices.Clone(b.Notes), b.Clock.String())
}

// Memory sums up the objects that have storage of their own.
type Memory struct {
	Allocated, Freed   uint64
	Allocations, Frees uint64
	Managed            uint64 // the part of Allocated that is SVM
	// An observer sees each call at some moment while it runs. Where calls overlap,
	// the peak that it finds depends on those moments, but lies within these bounds.
	PeakLow, PeakHigh uint64
}

// Handles counts the objects of one type.
type Handles struct{ Created, Live uint64 }

// Call is one call's work on one object, or on none (0) if it failed.
type Call struct {
	Name       string
	Handle     uint64
	Begin, End int64 // as Now gives them
}

// Runtime is how the OpenCL runtime's own answers compare with the book.
type Runtime struct {
	SizesAsked, SizesAgreed uint64
	// Of the buffers and images that the book has freed, Destroyed have had their
	// destructor callback. Premature counts callbacks for objects that it has not.
	Freed, Destroyed, Premature uint64
	// Backlog is the most bytes that were released behind a closed gate, and Kept the most
	// of those that the runtime had not destroyed.
	Backlog, Kept uint64
}

// Clock relates the device's clock to ours.
type Clock struct {
	Method      string        // the calls that it was read with; empty if none worked
	Refusals    []string      // the errors of those that did not
	Offset      time.Duration // the device's time less CLOCK_MONOTONIC
	Uncertainty time.Duration
}

// FailureKey names the failed calls that are counted together.
func FailureKey(call, errorName string, size uint64) string {
	if errorName == "" {
		return fmt.Sprintf("%s of %d B", call, size)
	}
	return fmt.Sprintf("%s of %d B: %s", call, size, errorName)
}

// Now reads CLOCK_MONOTONIC, in nanoseconds.
func Now() int64 { return int64(clock.Monotonic()) }

// Replay is what a replay has to tell.
type Replay struct {
	Platform, Device string
	Processes        []Replayed // in the order in which they ended
	// Omissions counts what could not be reproduced, by its description. What
	// has no number has 0.
	Omissions map[string]uint64
}

// Replayed is the account of the stand-in for one recorded process.
type Replayed struct {
	Recorded uint32 // its events.ProcessID in the recording
	// How many more allocations and frees it made than the recording has. One that
	// is too large for a buffer takes several, and one of no size takes none.
	ExtraAllocations, ExtraFrees int64
	Book
}

// DescribeOmissions returns a paragraph, or "" if all was reproduced.
func (r *Replay) DescribeOmissions() (text string) {
	for _, what := range slices.Sorted(maps.Keys(r.Omissions)) {
		if text += "  " + safetext.Line(what); r.Omissions[what] > 0 {
			text += fmt.Sprintf(": %d", r.Omissions[what])
		}
		text += "\n"
	}
	if text == "" {
		return ""
	}
	return "\nNot reproduced:\n" + text
}
