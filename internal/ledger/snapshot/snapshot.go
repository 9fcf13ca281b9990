// Package snapshot holds what the ledger tells its views. A snapshot shares no
// changing memory with the ledger. Durations count from the start of the trace.
package snapshot

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// Source answers a view's questions, from any goroutine.
type Source interface {
	Snapshot(Query) *Snapshot
	Objects(ObjectQuery) ObjectPage
	// History reports false once the object has been freed.
	History(events.ProcessID, ObjectID) (History, bool)
}

// Books is all that the ledger offers inside this module. It is not safe for
// concurrent use.
type Books interface {
	Source
	Checkpoint() *events.Checkpoint
	// Keep drops all processes but these, as if no other had been traced.
	Keep([]events.ProcessID)
	// Definitions returns events that let a new ledger follow the rest of the
	// stream, with no objects and all figures at 0.
	Definitions() []events.Event
	// Watch has a function called after each change of counted memory.
	Watch(func(Change))
}

// Change holds the levels after a change of one process's memory on one device.
type Change struct {
	Time                                  time.Duration
	Process                               events.ProcessID
	Device                                events.DeviceID
	ProcessBytes, DeviceBytes, TotalBytes uint64 // ProcessBytes is 0 at an exit
}

// Key admits its holder to a ledger's Books. No other module can make one.
type Key struct{ _ struct{} }

// Query says how much a snapshot holds. The zero value gives totals alone.
type Query struct {
	// AllSites asks for the sites, findings and timelines of every process; SitesOf
	// for those of one.
	AllSites bool
	SitesOf  events.ProcessID
	// Timelines asks for the timelines of the whole, of devices and of processes.
	Timelines bool
	// TimelinesOf, if not nil, names the only processes whose timelines are wanted.
	TimelinesOf []events.ProcessID
	// LiveOnly leaves out the processes that have exited.
	LiveOnly bool
	// Since, if not 0, limits sites to the live objects made from then on.
	Since time.Duration
}

// Snapshot is the state of the books at one moment.
type Snapshot struct {
	Start      events.Start
	Now        time.Duration
	Since      time.Duration // as in the Query
	Calls      uint64        // traced calls so far
	LostEvents uint64
	Libraries  []string
	Memory     Usage // all processes together; an exit frees what the process held
	Timeline   Timeline
	Devices    []Device
	Processes  []Process // in order of appearance
	// Forgotten counts exited processes that were dropped to bound memory.
	Forgotten uint64
}

// IsMemory reports whether a kind of storage counts in a process's memory.
func IsMemory(kind events.Kind) bool {
	return kind == events.KindDevice || kind == events.KindManaged || kind == events.KindUnknown
}

// Usage is the account of some set of objects.
type Usage struct {
	Outstanding uint64
	Peak        uint64
	PeakAt      time.Duration
	Allocated   uint64
	Freed       uint64
	Allocations uint64
	Frees       uint64
}

// Timeline is a history in spans of growing age and width, oldest first.
type Timeline []Point

// Point covers the time from its Start to the next point's, or to Now.
type Point struct {
	Start    time.Duration
	Min, Max uint64 // at any event in the span, so no spike is lost
	Last     uint64
}

// Device is one device. An unknown one has the key "unknown".
type Device struct {
	events.Device
	Memory      Usage
	MinutePeak  uint64  // the highest value in the last minute
	DriverBytes *uint64 // nil where no driver tells
	// Unowned is what the driver counts on the device beyond its processes.
	Unowned  *uint64
	Growth   float64        // bytes a minute, recently
	FullIn   *time.Duration // nil unless growth is steady and the capacity is known
	Timeline Timeline
}

// Process is one image of one process.
type Process struct {
	ID events.ProcessID
	events.Process
	Exited   bool
	ExitedAt time.Duration
	// Traced is false where no call was seen: the figures are then unknown, not 0.
	Traced    bool
	Gaps      []events.Gap // one of each kind
	Certainty Certainty
	// LostAt is when events were last lost or dropped, if Certainty is Doubtful.
	LostAt time.Duration
	Calls  uint64 // traced calls so far
	// Progress counts the objects made so far, which measures a loop better than time does.
	Progress uint64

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

	// An exited process keeps the driver's last figures.
	DriverBytes    *uint64
	DriverByDevice map[string]uint64 // not nil if the driver has ever named the process
	// UntracedGrowth is the trend of DriverBytes less Memory, in bytes a minute.
	UntracedGrowth float64
	DriverTimeline Timeline
	// UntracedTimeline follows DriverBytes less Memory, and comes with Sites.
	UntracedTimeline Timeline

	Handles   map[string]HandleCount // by C type name; an unwatched type is absent
	Failures  []Failure
	Survivors []events.Survivor
	// Stackless counts the allocations that have no stack, and their bytes.
	Stackless, StacklessBytes uint64

	// Detailed says that the Query asked for Sites and Findings.
	Detailed bool
	Sites    []Site    // most bytes outstanding first, then most objects
	Findings []Finding // most important first
}

// Certainty says how far a process's figures can be trusted.
type Certainty uint8

// The certainties, with the marks that views put before a figure.
const (
	Exact      Certainty = iota
	LowerBound           // ≥
	Doubtful             // ~
)

// HandleCount counts the objects of one type.
type HandleCount struct{ Created, Live uint64 }

// Failure sums up the failed calls of one site that had one error and size.
type Failure struct {
	Call        string
	Error       string
	OutOfMemory bool
	Size        uint64
	Count       uint64
	First, Last time.Duration
	Stack       events.Stack
	Origin      events.Frame
	// Recovered says that an allocation at least as large succeeded after the last failure.
	Recovered bool
	Device    string
	Holders   []Holder // of Device at the first failure, largest first
}

// Holder is what one process held on a device at some instant.
type Holder struct {
	Process     events.ProcessID
	PID         int
	Name        string
	Traced      *uint64
	DriverBytes *uint64
}

// SiteID names a site within its process.
type SiteID uint32

// Site sums up the objects that one call made from one stack.
type Site struct {
	ID   SiteID // never 0
	Type string
	Role events.Role
	Call string
	API  string
	Kind events.Kind
	// Layered storage is also counted at a site of a lower API: do not add both.
	Layered bool
	Device  string // the key of its latest object's device
	Usage   Usage
	// Created and Live count objects, views and bare handles too.
	Created, Live uint64
	// Released counts the live objects that only their children keep alive.
	Released uint64
	Stack    events.Stack
	// Origin is the first frame of the user's own code, and Library the runtime's
	// or framework's library that asked on its behalf. Either may be empty.
	Origin  events.Frame
	Library string
	HeldBy  []HeldBy
	Trend   Trend
	Grows   bool // steadily, to the end
	// StartUp marks what a runtime took for itself inside the program's first allocation.
	StartUp bool
}

// Trend is the course of a site, in steps of equally many creations. Query.Since
// does not limit it.
type Trend struct {
	Steps []TrendStep // oldest first
	// Last is the site as its latest creation left it, and Now is its level now.
	Last TrendStep
	Now  Level
	// Records counts the objects that were larger than every one before them.
	Records                uint64
	FirstSize, LargestSize uint64
}

// TrendStep covers the creations from its own first one to the next step's.
type TrendStep struct {
	At       time.Duration
	Progress uint64 // the process's, by then
	Created  uint64 // the site's objects made before then
	Peak     Level  // the highest before then
	Floor    Level  // the lowest from which a creation in the step started
}

// Level is how much of a site is live.
type Level struct{ Objects, Bytes uint64 }

// HeldBy is one reason why some of a site's objects are alive: a reference from
// Call that was never released or, if Child is set, live objects that Call made.
type HeldBy struct {
	Call   string
	Child  string // the children's type
	Count  uint64
	Stack  events.Stack
	Origin events.Frame
}

// Finding is a conclusion in plain words, with its evidence.
type Finding struct {
	Kind    string // one of the constants below
	Summary string // holds names from the traced program: untrusted text
	Site    SiteID // the one that matters most, or 0
}

// The kinds of Finding.
const (
	FindingGrowth         = "growth"
	FindingHeldAtExit     = "held_at_exit"
	FindingHeldBy         = "held_by"
	FindingRatchet        = "ratchet"
	FindingIdleContext    = "idle_context"
	FindingUntracedGrowth = "untraced_growth"
	FindingOutOfMemory    = "out_of_memory"
	FindingOrphaned       = "orphaned"
	FindingFrameworkCache = "framework_cache"
)
