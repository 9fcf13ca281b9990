package snapshot

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// ObjectID names one object for its lifetime, which a handle does not.
type ObjectID uint64

// ObjectOrder is the order of an ObjectPage.
type ObjectOrder uint8

// The orders.
const (
	LargestFirst ObjectOrder = iota
	OldestFirst
	MostReferencedFirst
)

// ObjectQuery asks for a page of a process's live objects.
type ObjectQuery struct {
	Process       events.ProcessID
	Site          SiteID        // 0 for all
	Since         time.Duration // only objects made from then on
	Order         ObjectOrder
	Reverse       bool
	Offset, Limit int
}

// ObjectPage answers an ObjectQuery.
type ObjectPage struct {
	Total   int // of objects that match
	Objects []Object
}

// Object is one live object.
type Object struct {
	ID         ObjectID
	Site       SiteID
	Type       string
	Handle     uint64
	Kind       events.Kind
	Tier       Tier
	Pool       string // as in its site
	Size       uint64
	Created    time.Duration
	References uint32
	Children   uint32 // live objects that hold this one
}

// History is what has happened to one live object.
type History struct {
	Object  Object
	Steps   []Step // its creation, then the latest steps
	Skipped uint64 // steps left out after the creation
}

// Step is one call on an object.
type Step struct {
	Time       time.Duration
	Op         events.Op
	Call       string
	References uint32 // after the step
	Stack      events.Stack
	Origin     events.Frame
}
