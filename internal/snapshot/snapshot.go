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

// Query says how much a snapshot holds. The zero value gives totals alone.
type Query struct {
	// AllSites asks for the sites and findings of every process; SitesOf for those of one.
	AllSites bool
	SitesOf  events.ProcessID
	// Timelines asks for the timelines of the whole, of devices and of processes.
	Timelines bool
	// Since, if not 0, limits sites to the live objects made from then on.
	Since time.Duration
}

// Snapshot is the state of the books at one moment.
type Snapshot struct {
	Start      events.Start
	Now        time.Duration
	Calls      uint64 // traced calls so far
	LostEvents uint64
	Libraries  []string
	Memory     Usage // all processes together; an exit frees what the process held
	Timeline   Timeline
	Devices    []Device
	Processes  []Process // in order of appearance
	// Forgotten counts exited processes that were dropped to bound memory.
	Forgotten uint64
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

	Memory     Usage
	MinutePeak uint64
	ByAPI      map[string]Usage
	ByKind     map[events.Kind]Usage // never KindHeap
	ByDevice   map[string]Usage      // by device key
	Heap       *Usage                // nil unless the heap was traced
	Objects    uint64                // live, of every type
	Growth     float64               // bytes a minute, recently
	Timeline   Timeline

	DriverBytes    *uint64
	DriverByDevice map[string]uint64
	// UntracedGrowth is the trend of DriverBytes less Memory, in bytes a minute.
	UntracedGrowth float64
	DriverTimeline Timeline

	Handles   map[string]HandleCount // by C type name; an unwatched type is absent
	Failures  []Failure
	Survivors []events.Survivor
	// Stackless counts the allocations that have no stack, and their bytes.
	Stackless, StacklessBytes uint64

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
	Device      string
	Holders     []Holder // of Device at the first failure, largest first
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
	ID    SiteID // never 0
	Type  string
	Role  events.Role
	Call  string
	API   string
	Kind  events.Kind
	Usage Usage
	// Created and Live count objects, views and bare handles too.
	Created, Live uint64
	Stack         events.Stack
	// Origin is the first frame of the user's own code, and Library the runtime's
	// or framework's library that asked on its behalf. Either may be empty.
	Origin  events.Frame
	Library string
	HeldBy  []HeldBy
}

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
	Kind    string // growth, held_at_exit, held_by, ratchet, idle_context, untraced_growth, out_of_memory, orphaned
	Summary string
	Site    SiteID // 0 if it concerns no single site
}
