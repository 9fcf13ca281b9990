package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

const mostNames = 5

func byteCount(n float64) string { return units.Bytes(uint64(min(math.Round(n), math.MaxInt64))) }

func wholeNumber(n float64) string {
	if n < 10 && n != math.Round(n) {
		return fmt.Sprintf("%.2g", n)
	}
	return words.Grouped(uint64(min(math.Round(n), math.MaxInt64)))
}

func qualified(bytes uint64, certainty snapshot.Certainty) string {
	switch certainty {
	case snapshot.LowerBound:
		return "at least " + units.Bytes(bytes)
	case snapshot.Doubtful:
		return "about " + units.Bytes(bytes)
	}
	return units.Bytes(bytes)
}

// size writes one of the traced figures.
func (q *inquiry) size(bytes uint64) string { return qualified(bytes, q.certainty) }
func (s *subject) size(bytes uint64) string { return qualified(bytes, s.Certainty) }

// tense picks a word for a process that runs, or for one that has exited.
func (s *subject) tense(present, past string) string {
	if s.Exited {
		return past
	}
	return present
}

// who names a process, unless it is the only one in question.
func (q *inquiry) who(s *subject) string {
	if len(q.subjects) == 1 && q.subjects[0] == s {
		return "this process"
	}
	return words.Process(&s.Process.Process)
}

// among says in which processes some sites lie, where that is a question.
func (q *inquiry) among(sites []*site) string {
	switch count := processesOf(sites); {
	case count > 1:
		return " in " + words.Count(count, "process")
	case len(q.subjects) > 1:
		return " in " + q.who(sites[0].process)
	}
	return ""
}

func poolName(pool string) string { return words.Pool(pool) + "'s pool" }

// when counts from the start of the process, which means the same in every recording of it.
func (s *subject) when(at time.Duration) string {
	if age := at - s.Started.Sub(s.view.Start.Time); !s.Started.IsZero() && age >= 0 {
		at = age
	}
	return words.Duration(at)
}

func memoryName(s *site) string {
	switch s.Kind {
	case events.KindHost:
		return "Pinned host memory"
	case events.KindImported:
		return "Imported memory"
	}
	return "Memory"
}

// holding writes "25 cl_command_queue" or "3.0 MiB in 3 cl_mem".
func (q *inquiry) holding(s *site, level snapshot.Level) string {
	objects := words.Objects(level.Objects, s.Type)
	switch {
	case level.Bytes == 0:
		return objects
	case s.isMemory():
		return q.size(level.Bytes) + " in " + objects
	}
	return fmt.Sprintf("%s of %s memory in %s", q.size(level.Bytes), s.Kind, objects)
}

func (s *subject) deviceName(key string) string {
	if s.device(key) == nil {
		return "the device"
	}
	return words.Device(s.view.Devices, key)
}

// Place says in a few words where a site of an explained snapshot lies, the user's line first.
func Place(site *snapshot.Site) string {
	blame := origin.Of(site.Stack)
	if site.LineFrame != blame.Frame {
		return through(site.LineFrame, blame.Frame)
	}
	return placeOf(site.Call, blame)
}

func through(line, allocator events.Frame) string {
	return origin.Describe(line) + " through " + cmp.Or(origin.ShortName(allocator), origin.Label(allocator))
}

// LinePlace is Place for a line.
func LinePlace(line *snapshot.Line) string { return cmp.Or(origin.Describe(line.Frame), line.Label) }

func (s *site) place() string { return Place(s.Site) }

// placeOf adds the library that acted for the line: "make_group (dist.py:141) via ncclCommInitRank in nccl".
func placeOf(call string, b origin.Blame) string {
	if b.Frame == (events.Frame{}) {
		return cmp.Or(call, "an unknown call")
	}
	// The entry point of a Python binding is nothing that the user wrote or knows.
	if b.Library == "" || b.Library == origin.LibraryName(b.Frame.Module) || slices.Contains(pythonBindings, b.Library) {
		return origin.Describe(b.Frame)
	}
	if b.Entry == "" || strings.Contains(b.Entry, "::") { // a C++ method is seldom the one that the user called
		return origin.Describe(b.Frame) + " via " + b.Library
	}
	return origin.Describe(b.Frame) + " via " + b.Entry + " in " + b.Library
}

// callAt is placeOf for where the call is the point.
func callAt(call string, stack events.Stack) string {
	blame := origin.Of(stack)
	if blame.Frame == (events.Frame{}) {
		return placeOf(call, blame)
	}
	return cmp.Or(call, "a call") + " at " + placeOf(call, blame)
}

var pythonBindings = []string{"torch", "pyopencl", "pycuda", "cupy", "cupy_backends", "numba", "numba_cuda", "cuda", "jax", "xla",
	"tensorflow"}

func list(shown []string, total int) string {
	if total > len(shown) {
		return strings.Join(shown, ", ") + fmt.Sprintf(" and %d more", total-len(shown))
	}
	if last := len(shown) - 1; last > 0 {
		return strings.Join(shown[:last], ", ") + " and " + shown[last]
	}
	return strings.Join(shown, "")
}
