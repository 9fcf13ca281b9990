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

// Change holds the levels after a change of one process's memory on one device, or
// of what is in use in one of its pools.
type Change struct {
	Time                                  time.Duration
	Process                               events.ProcessID
	Device                                events.DeviceID
	ProcessBytes, DeviceBytes, TotalBytes uint64 // ProcessBytes is 0 at an exit
	// Site is the one that changed, and now holds SiteBytes. It is 0 at an exit.
	Site      SiteID
	SiteBytes uint64
	Tier      Tier // TierCounted or TierInside
}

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
	// Moment says that the trace was stopped at some moment of interest, not at its end.
	Moment bool
}

// Snapshot is the state of the books at one moment.
type Snapshot struct {
	Start      events.Start
	Now        time.Duration
	Since      time.Duration // as in the Query
	Moment     bool          // as in the Query
	Calls      uint64        // traced calls so far
	LostEvents uint64
	Libraries  []string
	Memory     Usage // all processes together; an exit frees what the process held
	Timeline   Timeline
	Devices    []Device
	Processes  []Process // in order of appearance
	// Forgotten counts exited processes that were dropped to bound memory.
	Forgotten uint64
	// ForgottenUntidy counts those of them that held something at their exit, had a
	// failure, or ever had many objects of one site.
	ForgottenUntidy uint64
	// PeakBound is the highest that Memory and the processes' backlogs were together.
	PeakBound uint64
	// Certainty and Gaps are those of the whole: of the trace, and of every process in
	// it, listed in this snapshot or not.
	Certainty Certainty
	Gaps      []events.Gap // one of each kind
	// LiveCertainty leaves out the processes that have exited: it is that of what is held now.
	LiveCertainty Certainty
	// Peak says which lines held what at the joint peak. The findings fill it.
	Peak *Breakdown
	// Findings are judged across processes, most important first.
	Findings []Finding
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
