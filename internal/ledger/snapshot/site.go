package snapshot

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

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
	Tier Tier
	// Pool names the pool on Device in which the objects are in use, or is empty. With
	// TierCounted, that is a pool of the runtime's own.
	Pool string
	// Reserves names the pool whose segments were taken here, or is empty. Such a site
	// made the pool grow, which does not mean that it keeps the memory.
	Reserves string
	// Layered storage is also counted at a site of a lower API: do not add both.
	Layered bool
	Device  string // the key of its latest object's device
	Usage   Usage
	// AtPeak is the site's part of the peak that its tier adds up to: that of the
	// process's Memory, InUse or Heap. AtPoolPeak is its part of its own pool's.
	AtPeak, AtPoolPeak Level
	// AtJointPeak is its part of the snapshot's Memory.Peak. Inside a pool it is AtPeak.
	AtJointPeak Level
	// Backlog is its part of Backlog.AtPeak.
	Backlog Level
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
	// FreedBy has the stacks that most recently freed its objects, the latest last.
	FreedBy []FreedBy
	SiteJudgement
}

// FreedBy is what releases from one stack have freed of a site. A release without a
// stack has that of the one before it, unless something was made in between.
type FreedBy struct {
	Stack events.Stack
	Level
	// At and Progress, the process's, are those of the latest such free.
	At       time.Duration
	Progress uint64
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
	Turnover uint64 // the process's objects freed by then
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
