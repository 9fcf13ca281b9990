package words

import (
	"cmp"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
)

const (
	startFirst = "Start it under `gpumemtop run`, or start gpumemtop first."
	askDriver  = "Only the driver's figure covers that memory."
)

// gapWords has the remedy for a kind's usual cause. Whoever knows of another cause gives the gap a remedy of its own.
var gapWords = map[events.GapKind]struct{ meaning, remedy string }{
	events.GapLateAttach:      {"what it made before tracing began is not counted", startFirst},
	events.GapLostEvents:      {"events were lost", ""},
	events.GapTableFull:       {"a table was full, so some objects are not counted", ""},
	events.GapUnknownSize:     {"the size of some allocations is not known", "Compare with the driver's figure."},
	events.GapUnknownLayering: {"two APIs may report the same memory", "Read the figure of each API, not their sum."},
	events.GapGraphMemory:     {"a CUDA graph allocates when it is launched, with no call to see", askDriver},
	events.GapUnknownOwner:    {"the end of a context may have freed more or less than was counted", startFirst},
	events.GapUnhookedAPI:     {"it used an API whose memory is not counted", askDriver},
	events.GapUntraced:        {"its figures are not known", "If it uses an API that gpumemtop counts, start gpumemtop before it."},
	events.GapNotProbed:       {"it was left alone on purpose", askDriver},
	events.GapNotFollowed:     {"tracing could not follow it", "Try again with --source probes, which needs root."},
	events.GapDetached:        {"tracing of it stopped while it ran", "The figures are those of that moment."},
	events.GapOffDevice:       {"the driver no longer counts memory that was never freed", ""},
	events.GapLowMemory:       {"gpumemtop had too little memory to keep all", "Give it more, or run it outside the job's cgroup."},
}

// GapMeaning says what a gap does to the figures, with its evidence, as a clause.
func GapMeaning(g events.Gap) string {
	meaning := cmp.Or(gapWords[g.Kind].meaning, string(g.Kind))
	var evidence []string
	if g.Count > 1 && g.Kind != events.GapLateAttach { // that would count libraries and processes
		evidence = append(evidence, Grouped(g.Count))
	}
	if g.Detail != "" {
		evidence = append(evidence, g.Detail)
	}
	if len(evidence) == 0 {
		return meaning
	}
	return meaning + " (" + strings.Join(evidence, ": ") + ")"
}

// GapRemedy is a sentence that says what to do about a gap, or empty.
func GapRemedy(g events.Gap) string { return cmp.Or(g.Remedy, gapWords[g.Kind].remedy) }

// Gap gives the meaning, a full stop and the remedy.
func Gap(g events.Gap) string { return strings.TrimSpace(GapMeaning(g) + ". " + GapRemedy(g)) }
