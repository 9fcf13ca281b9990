package snapshot

// Finding is a conclusion in plain words, with its evidence.
type Finding struct {
	Kind    string // one of the constants below
	Summary string // holds names from the traced program: untrusted text
	Site    SiteID // the one that matters most, or 0
	Explanation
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
	FindingPeak           = "peak"
	FindingCollectedLate  = "collected_late"
	FindingBacklog        = "backlog"
	FindingTooLarge       = "too_large"
	FindingDriverStep     = "driver_step"
)
