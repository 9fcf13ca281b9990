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
	remains, remainsPerSite      int
	pendingReleases              int
	threadsPerProcess            int
}

var defaultLimits = limits{
	objects: 8 << 20, objectsPerProcess: 4 << 20,
	liveProcesses:   16384,
	exitedProcesses: 2048,
	sites:           65536, sitesPerProcess: 16384,
	stackBytes: 256 << 20,
	histories:  65536,
	failures:   16384, failuresPerProcess: 64,
	remains: 1 << 19, remainsPerSite: 16384,
	pendingReleases:   1 << 18,
	threadsPerProcess: 1024,
}

const (
	maxDevices         = 1024
	maxAPIs            = 32
	maxHolders         = 256
	maxHeldBy          = 16 // reasons for each site
	maxDepth           = 16 // of a chain of parents; real ones have up to 4 links
	maxReleasesPerCall = 4096
	maxGapKinds        = 16
	maxTextBytes       = 1024 // of a name or detail
	maxCommandBytes    = 32 << 10
	maxListLength      = 1024 // of libraries and of survivors
	maxSize            = 1 << 48
	maxTime            = time.Duration(1 << 61)

	// Spans in the timeline of a process, and in that of a device or of the whole.
	processSpans = 192
	machineSpans = 1024
)
