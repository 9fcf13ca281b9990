package ledger

import "time"

// limits bound the ledger's memory. docs/counting.md says what happens at each.
type limits struct {
	objects, objectsPerProcess   int
	liveProcesses                int
	exitedProcesses              int
	sites, sitesPerProcess       int
	stackBytes                   int
	histories                    int
	failures, failuresPerProcess int
	parts                        int // of sites at failures
	remains, remainsPerSite      int
	pendingReleases              int
	threadsPerProcess            int
}

var defaultLimits = limits{
	objects: 8 << 20, objectsPerProcess: 4 << 20,
	liveProcesses:   16384,
	exitedProcesses: 2048,
	sites:           65536, sitesPerProcess: 16384,
	stackBytes: 64 << 20,
	histories:  65536,
	failures:   16384, failuresPerProcess: 64,
	parts:   1 << 18,
	remains: 1 << 19, remainsPerSite: 16384,
	pendingReleases:   1 << 18,
	threadsPerProcess: 1024,
}

// allSites is the limit for sites that have no stack too.
func (l *limits) allSites() int { return 3 * l.sites }

// What one of each takes at most, with its entries in the indexes.
const objectBytes, siteBytes, historyBytes, remainsBytes = 160, 1024, 256, 32

// SetBudget has the books stop growing at about so many bytes, or at their own limits if
// those are lower. They give back nothing that they hold already. What finds no room is
// left out, with a gap if any figure suffers.
func (b *Books) SetBudget(bytes uint64) {
	const least = 1 << 20
	eighth := int(min(max(bytes, least), 1<<40) / 8)
	l := b.ceiling
	l.objects = min(l.objects, 4*eighth/objectBytes)
	l.sites = min(l.sites, 2*eighth/siteBytes)
	l.stackBytes = min(l.stackBytes, eighth)
	l.histories = min(l.histories, eighth/2/historyBytes)
	l.remains = min(l.remains, eighth/2/remainsBytes)
	b.limits = l
}

const (
	maxDevices         = 1024
	maxAPIs            = 32
	maxHolders         = 256
	maxHeldBy          = 16 // reasons for each site
	maxDepth           = 16 // of a chain of parents; real ones have up to 4 links
	maxReleasesPerCall = 4096
	maxGapKinds        = 24
	maxFreedBy         = 16 // stacks for each site
	maxExtraReleases   = 16
	maxDriverSteps     = 8
	maxPools           = 256
	maxParts           = 1024 // of a process or a pool at one failure
	maxPins            = 16
	maxBacklogEntries  = 4096
	maxFrames          = 2048
	maxFrameTextBytes  = 8192
	maxStackBytes      = 256 << 20 // in a checkpoint
	maxTextBytes       = 1024      // of a name or detail
	maxCommandBytes    = 32 << 10
	maxListLength      = 1024 // of libraries and of survivors
	maxSize            = 1 << 48
	maxTime            = time.Duration(1 << 61)

	// A user who has less than this part of a room, and a process that has less than
	// this, are given more when it is full.
	userShare, processShare = 16, 1024

	// Spans in the timeline of a process, and in that of a device or of the whole.
	processSpans = 192
	machineSpans = 1024
)
