package verify

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/workload/tally"
)

// check is one figure, expected to lie from low to high.
type check struct {
	figure              string
	low, high, observed uint64
}

func (c check) passed() bool { return c.low <= c.observed && c.observed <= c.high }

func (c check) expected() string {
	if c.low == c.high {
		return strconv.FormatUint(c.low, 10)
	}
	return fmt.Sprintf("%d..%d", c.low, c.high)
}

// subject is a process, or several together. Its first checks are the peak, the
// bytes allocated and the bytes freed; if it could not be run it has none.
type subject struct {
	name    string
	checks  []check
	remarks []string
	failed  bool // it should have run, and did not
}

func (s *subject) equal(figure string, expected, observed uint64) {
	s.checks = append(s.checks, check{figure, expected, expected, observed})
}

func (s *subject) passed() bool {
	return !s.failed && !slices.ContainsFunc(s.checks, func(c check) bool { return !c.passed() })
}

func (s *subject) compareMemory(prefix string, expected tally.Memory, observed snapshot.Usage) {
	s.checks = append(s.checks, check{prefix + "peak bytes", expected.PeakLow, expected.PeakHigh, observed.Peak})
	s.equal(prefix+"allocated bytes", expected.Allocated, observed.Allocated)
	s.equal(prefix+"freed bytes", expected.Freed, observed.Freed)
	s.equal(prefix+"outstanding bytes", expected.Allocated-expected.Freed, observed.Outstanding)
	s.equal(prefix+"allocations", expected.Allocations, observed.Allocations)
	s.equal(prefix+"frees", expected.Frees, observed.Frees)
}

// compareBook checks all that a generator's book says.
func (s *subject) compareBook(prefix string, b *tally.Book, o *observation) {
	process := o.process(b.PID)
	// On a runtime that is layered, the process's memory is the lower API's.
	s.compareMemory(prefix, b.Memory, process.ByAPI[opencl.Name])
	if !isLayered(process) {
		s.checks = append(s.checks, check{"peak of the process's memory", b.Memory.PeakLow, b.Memory.PeakHigh, process.Memory.Peak})
		s.equal("device bytes", b.Memory.Allocated-b.Memory.Managed, process.ByKind[events.KindDevice].Allocated)
		s.equal("managed bytes", b.Memory.Managed, process.ByKind[events.KindManaged].Allocated)
	} else {
		s.remarks = append(s.remarks,
			"the runtime lies on another traced API, whose figures cannot be foreseen: only OpenCL's are compared")
	}
	if runtime := b.Runtime; runtime.Backlog > 0 && !isLayered(process) {
		s.checks = append(s.checks,
			check{"bound on the peak, with queued buffers", runtime.Kept, runtime.Backlog, process.Backlog.PeakBound})
		s.equal("queued bytes after the finish", 0, process.Backlog.Now.Bytes)
	}
	s.compareHandles(b, process)
	s.compareFailures(b, process)
	calls, paired, strays := o.timing(process.ID, b)
	s.equal("calls seen between their own timestamps", calls, paired)
	s.equal("calls seen at no such time", 0, strays)
	s.equal("gaps", 0, uint64(len(process.Gaps)))
	for _, gap := range process.Gaps {
		s.remarks = append(s.remarks, fmt.Sprintf("gap %s, %d times: %s", gap.Kind, gap.Count, gap.Detail))
	}
	s.compareRuntime(b)
	s.remarks = append(s.remarks, b.Remarks()...)
}

// isLayered reports whether a generator's runtime took memory through another API.
func isLayered(process snapshot.Process) bool {
	for api, usage := range process.ByAPI {
		if api != opencl.Name && usage.Allocations > 0 {
			return true
		}
	}
	return false
}

func (s *subject) compareHandles(b *tally.Book, process snapshot.Process) {
	for _, objectType := range opencl.API.Types {
		name := objectType.Name
		if expected, observed := b.Handles[name], process.Handles[name]; expected.Created+observed.Created > 0 {
			s.equal(name+" created", expected.Created, observed.Created)
			s.equal(name+" live", expected.Live, observed.Live)
		}
	}
}

func (s *subject) compareFailures(b *tally.Book, process snapshot.Process) {
	observed := map[string]uint64{}
	for key := range b.Failures {
		observed[key] = 0
	}
	for _, failure := range process.Failures {
		if strings.HasPrefix(failure.Call, "cl") {
			observed[tally.FailureKey(failure.Call, failure.Error, failure.Size)] += failure.Count
		}
	}
	for _, key := range slices.Sorted(maps.Keys(observed)) {
		s.equal("failed "+key, b.Failures[key], observed[key])
	}
}

// compareRuntime checks the book itself.
func (s *subject) compareRuntime(b *tally.Book) {
	runtime := b.Runtime
	s.equal("sizes that the runtime confirms", runtime.SizesAsked, runtime.SizesAgreed)
	s.equal("destructor callbacks for live objects", 0, runtime.Premature)
	// While a context lives, its runtime may put off destroying what was in it.
	least := runtime.Freed
	if b.Handles[opencl.ContextType].Live > 0 && runtime.Destroyed < runtime.Freed {
		least = 0
		s.remarks = append(s.remarks,
			fmt.Sprintf("the runtime has yet to destroy %d freed objects of a live context", runtime.Freed-runtime.Destroyed))
	}
	s.checks = append(s.checks, check{"destructor callbacks for freed objects", least, runtime.Freed, runtime.Destroyed})
}
