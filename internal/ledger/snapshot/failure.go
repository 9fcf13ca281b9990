package snapshot

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// Failure sums up the failed calls of one site that had one error and size.
type Failure struct {
	Call  string
	Error string
	// These are as in events.Failure.
	OutOfMemory, TooLarge, Host, Unsure bool
	Limit                               uint64
	Pool                                string

	Size        uint64
	Count       uint64
	First, Last time.Duration
	Stack       events.Stack
	Origin      events.Frame
	// Recovered says that an allocation at least as large succeeded after the last failure.
	Recovered bool
	Device    string
	// The rest is the state at StateAt: the first failure, or a later one that followed
	// a recovery. TooLarge and Host have none, and only OutOfMemory and Unsure have more
	// than Holders.
	StateAt time.Duration
	Holders []Holder // of Device, largest first
	// DeviceBytes is all that the driver last counted on Device, or nil.
	DeviceBytes *uint64
	// Parts are the process's counted sites on Device, largest first. With Rest they
	// add up to Held.
	Held, Rest uint64
	Parts      []Part
	Pools      []PoolState // all of the process's on Device
}

// Holder is what one process held on a device at some instant.
type Holder struct {
	Process     events.ProcessID
	PID         int
	Name        string
	Traced      *uint64
	DriverBytes *uint64
}

// Part is what one site held at some instant.
type Part struct {
	Site SiteID
	Level
}

// PoolState is a pool at a failure.
type PoolState struct {
	Name            string
	InUse, Reserved uint64
	// Watched is false if its blocks were not followed. Only the figures of the pool
	// that refused are then fresh, and there are no Parts or Pins.
	Watched bool
	// Parts are its sites, largest first. With Unseen and Rest they add up to InUse.
	Parts        []Part
	Unseen, Rest uint64
	// Pins are the sites whose blocks keep mostly empty segments from being given
	// back, those that pin most first.
	Pins []Pin
}

// Pin is a site's blocks in segments that are more than half empty.
type Pin struct {
	Part
	Segments uint64
	// Pinned is the free room of those segments. A segment with blocks of several
	// sites goes to the one that has most bytes in it.
	Pinned uint64
}
