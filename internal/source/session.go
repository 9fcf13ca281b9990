package source

// Session is a Source whose processes can be held by ptrace.
type Session interface {
	Source
	// Settle returns once every library mapped so far has its probes.
	Settle()
	// TookHold reports whether a signal was sent to the thread only to hold it.
	TookHold(tid, signal int) bool
	// Ending says that a held process is about to exit, with its memory still there.
	Ending(pid int)
	// NeedsPtrace reports whether a held process must be let go, since it will use
	// ptrace itself. It is meant for after Settle.
	NeedsPtrace(pid int) bool
	// StopHolding says that some processes are no longer held.
	StopHolding()
}
