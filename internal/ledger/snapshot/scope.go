package snapshot

import "time"

// Scope says how a snapshot differs from that of a whole trace.
type Scope struct {
	// Begin is where in the trace the recording starts; a rolling dump starts late.
	Begin time.Duration
	// Partial says that the snapshot ends before the recording does, or that it
	// has only the objects made since From.
	Partial  bool
	From     time.Duration // counted from Begin
	AtPeak   bool
	CutShort bool
}
