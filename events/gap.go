package events

// Gap says that the figures of the event's process are not exact or, for process
// 0, that no process's are. Counts of one kind add up.
type Gap struct {
	Kind   GapKind
	Count  uint64
	Detail string
	Remedy string // a sentence on what to do about this cause, if the kind's usual advice does not fit
}

// GapKind is the reason for a Gap.
type GapKind string

// These kinds of gap can only hide memory.
const (
	GapLateAttach  GapKind = "late_attach"
	GapUnknownSize GapKind = "unknown_size"
	GapUnhookedAPI GapKind = "unhooked_api"
	GapGraphMemory GapKind = "graph_memory" // a CUDA graph allocates when it is launched
	GapUntraced    GapKind = "untraced"     // a driver names the process, and no call of it was seen
	GapNotProbed   GapKind = "not_probed"   // it was left alone on purpose: under a debugger, or excluded
	GapNotFollowed GapKind = "not_followed" // the source could not get into a program or a library
)

// These can hide frees too.
const (
	GapLostEvents      GapKind = "lost_events"
	GapTableFull       GapKind = "table_full"
	GapUnknownLayering GapKind = "unknown_layering"
	GapUnknownOwner    GapKind = "unknown_owner" // a context's end may have freed more, or less
	GapDetached        GapKind = "detached"      // tracing of a running process stopped
	GapOffDevice       GapKind = "off_device"    // the driver took its memory away, with no call to see
	GapLowMemory       GapKind = "low_memory"    // gpumemtop kept to a small budget of its own memory
)

// GapKinds lists the kinds that this release knows.
func GapKinds() []GapKind {
	return []GapKind{
		GapLateAttach, GapUnknownSize, GapUnhookedAPI, GapGraphMemory, GapUntraced, GapNotProbed, GapNotFollowed,
		GapLostEvents, GapTableFull, GapUnknownLayering, GapUnknownOwner, GapDetached, GapOffDevice, GapLowMemory,
	}
}

// OnlyHides reports whether a figure with this gap is still a true lower bound.
func (k GapKind) OnlyHides() bool {
	switch k {
	case GapLateAttach, GapUnknownSize, GapUnhookedAPI, GapGraphMemory, GapUntraced, GapNotProbed, GapNotFollowed, GapLowMemory:
		return true
	}
	return false
}
