package snapshot

import (
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// Process is one image of one process.
type Process struct {
	ID events.ProcessID
	events.Process
	Exited   bool
	ExitedAt time.Duration
	// Traced is false where no call was seen: the figures are then unknown, not 0.
	Traced bool
	// Deep says that its hot calls and its pools' blocks are watched too.
	Deep      bool
	Gaps      []events.Gap // one of each kind
	Certainty Certainty
	// LostAt is when events were last lost or dropped, if Certainty is Doubtful.
	LostAt time.Duration
	Calls  uint64 // traced calls so far
	// Progress counts the objects made and the queues settled, which measures a loop better than time does.
	Progress uint64

	// Total is the memory of a process that is not Traced here but is by the server that
	// this stream comes from, or nil. It is in no sum.
	Total *uint64

	Memory     Usage
	MinutePeak uint64
	ByAPI      map[string]Usage
	ByKind     map[events.Kind]Usage // never KindHeap
	ByDevice   map[string]Usage      // by device key
	Heap       *Usage                // nil unless the heap was traced
	Objects    uint64                // live, of every type
	Growth     float64               // bytes a minute, recently
	Timeline   Timeline
	// SinceBytes and SinceObjects are the parts of Memory.Outstanding and Objects
	// made from Query.Since on, if that is not 0.
	SinceBytes, SinceObjects uint64

	// PeakUnexplained is the part of Memory.Peak that is in no site's AtPeak. It is 0
	// unless the trace starts with a checkpoint of format 1.
	PeakUnexplained uint64
	Pools           []Pool
	Backlog         Backlog
	// InUse sums up the watched pools whose blocks lie inside, or is nil without any.
	InUse *Usage
	// AtJointPeak is its part of the snapshot's Memory.Peak.
	AtJointPeak uint64
	// Peak says which lines held what at its own peak. The findings fill it.
	Peak *Breakdown

	// LastActiveAt is its latest call or work on a device. It is nil if there was none,
	// or if the process may have worked unseen since.
	LastActiveAt *time.Duration
	// IdleFor is how long it is known to have done nothing. It is nil without evidence.
	IdleFor *time.Duration
	// Utilisation is the percentage on its busiest device, or nil.
	Utilisation *uint8

	// An exited process keeps the driver's last figures.
	DriverBytes    *uint64
	DriverByDevice map[string]uint64 // not nil if the driver has ever named the process
	// UntracedGrowth is the trend of DriverBytes less Memory, in bytes a minute.
	UntracedGrowth float64
	DriverTimeline Timeline
	// UntracedTimeline follows DriverBytes less Memory, and comes with Sites.
	UntracedTimeline Timeline
	DriverSteps      []DriverStep // the largest few, oldest first

	Handles   map[string]HandleCount // by C type name; an unwatched type is absent
	Failures  []Failure
	Survivors []events.Survivor
	// ExtraReleases come with Sites.
	ExtraReleases []ExtraRelease
	// Stackless counts the allocations that have no stack, and their bytes.
	Stackless, StacklessBytes uint64

	// Detailed says that the Query asked for Sites and Findings.
	Detailed bool
	Sites    []Site    // most bytes outstanding first, then most objects
	Findings []Finding // most important first
}

// HandleCount counts the objects of one type.
type HandleCount struct{ Created, Live uint64 }

// Listed reports whether there is any sign that a process uses a GPU, or may have
// done so unseen, or that its heap was asked for.
func (p *Process) Listed() bool {
	return p.Traced || p.Heap != nil || p.DriverBytes != nil || p.DriverByDevice != nil || len(p.Gaps) > 0
}

// Watches reports whether the blocks inside a pool are followed.
func (p *Process) Watches(pool string) bool {
	return slices.ContainsFunc(p.Pools, func(known Pool) bool { return known.Name == pool && known.InUse != nil })
}

// Pool is one pool of a process on one device.
type Pool struct {
	Name   string
	Device string // its key
	// Reserved is what the pool has taken from the runtime. Where ReservedKnown is
	// false, it is an estimate.
	Reserved, ReservedPeak uint64
	ReservedKnown          bool
	// InUse is nil where the pool's blocks are not watched.
	InUse *Usage
	// Unseen is the part of InUse that is older than the watch, and so has no site.
	// UnseenAtPeak and the sites' AtPoolPeak add up to InUse.Peak.
	Unseen, UnseenAtPeak uint64
	// Late says that the pool was in use before the watch, and may have peaked then.
	Late           bool
	ReservedAtPeak uint64   // when InUse peaked
	Growth         float64  // of InUse, in bytes a minute, recently
	Timeline       Timeline // of InUse; it comes with the process's
}

// Backlog bounds the storage that was released while unfinished commands could
// still use it. The true peak lies between Memory.Peak and PeakBound.
type Backlog struct {
	Now Level
	// PeakBound is the highest that Memory and the backlog were together.
	PeakBound uint64
	PeakAt    time.Duration
	AtPeak    Level // the backlog then
}

// DriverStep is a rise in the driver's figure that no traced allocation explains.
type DriverStep struct {
	From, At time.Duration // the samples before and after
	Device   string
	Bytes    uint64
	// StartUp says that the driver had only just named the process on this device, or
	// that a context was made meanwhile.
	StartUp bool
	Made    uint64 // objects of any type made meanwhile
	After   SiteID // of the latest object made by then, or 0
	// Kept is how much of the step was still there at the latest sample.
	Kept uint64
}

// ExtraRelease counts releases of objects that had no reference left, and that only
// their children kept alive.
type ExtraRelease struct {
	Site   SiteID // of the objects
	Call   string
	Count  uint64
	First  time.Duration
	Stack  events.Stack
	Origin events.Frame
}
