package snapshot

import "github.com/gpumemtop/gpumemtop/events"

// Line is the sites that a person would call one, across stacks and processes.
type Line struct {
	// Key is the same in every process, and in another run of the same source.
	Key string
	// Frame is the line to change. It is zero for bytes that no line holds, such as a pool's free blocks.
	Frame events.Frame
	// Label is "train.py:58", or else says what the bytes are. Like Note, it is untrusted text.
	Label   string
	Purpose string // such as "activations", where the stacks show it
	Note    string // the line's pattern, such as "grows 1.5 GiB/s: 980 made, none freed"
	Test    string // the pytest test that took most of it
	Level
	Processes int
	Sites     []SiteRef // largest first
}

// SiteRef names a site among those of all processes.
type SiteRef struct {
	Process events.ProcessID
	Site    SiteID
}

// Breakdown says who held what at one moment. Its lines add up to Bytes.
type Breakdown struct {
	Bytes uint64
	Lines []Line // largest first, and those without a Frame last
}

// Explanation is what a Finding has beyond its summary.
type Explanation struct {
	Process events.ProcessID // whose Site it names, or 0
	Line    events.Frame     // the one to look at, or zero
	Bytes   uint64           // how much it explains
	Minor   bool             // it explains too little to come before the peak
	Trifle  bool             // it is minor, and nothing to act on
	Advice  string           // one next step, or ""
	Held    *Breakdown       // who held what at the moment in question, or nil
}

// SiteJudgement is what the findings conclude of a Site.
type SiteJudgement struct {
	// LineKey, LineLabel and LineFrame are those of the site's Line.
	LineKey, LineLabel string
	LineFrame          events.Frame
	Test               string // the pytest test on its stack
	// Kept is what the site held when the program's own work ended or, if that still goes on, holds now.
	// KeptAtMost adds what it freed at the very end, where no stack shows who did.
	Kept, KeptAtMost Level
	// MayGrow marks growth on which there is no verdict: of a pool that cannot be seen into, or
	// of what was freed in the end, where no stack shows by whom.
	MayGrow bool
	// Suppressed is set by a gate whose rules excuse the site.
	Suppressed bool
}

// More kinds of Finding.
const (
	FindingFailedCall   = "failed_call" // for lack of host memory, or for a reason that cannot be known
	FindingExtraRelease = "extra_release"
)
