package report

import (
	"io"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/compare"
	"github.com/gpumemtop/gpumemtop/internal/views/gate"
)

// Comparison is the JSON form of the difference between two runs. Its lists have what
// differs, the largest change first.
type Comparison struct {
	Schema         int           `json:"schema"`
	Verdict        *gate.Verdict `json:"verdict"`
	Base           Run           `json:"base"`
	Current        Run           `json:"current"`
	Lines          []LineChange  `json:"lines"`
	UnchangedLines int           `json:"unchanged_lines"`
	Sites          []SiteChange  `json:"sites"`
	UnchangedSites int           `json:"unchanged_sites"`
}

// Run sums up one side of a Comparison.
type Run struct {
	CutShort  bool      `json:"cut_short"`
	Complete  bool      `json:"complete"`
	Certainty Certainty `json:"certainty"`
	Stacks    bool      `json:"stacks"`
	// HeldBytes includes what exited processes held at their exit.
	HeldBytes uint64 `json:"held_bytes"`
	Memory    Usage  `json:"memory"`
}

// LineChange is what one line held at the peak of each run.
type LineChange struct {
	Label        string  `json:"label"`
	Frame        *Frame  `json:"frame"`
	Purpose      *string `json:"purpose"`
	BaseBytes    uint64  `json:"base_bytes"`
	CurrentBytes uint64  `json:"current_bytes"`
	ChangeBytes  int64   `json:"change_bytes"`
}

// SiteChange is one site in both runs, summed over their processes.
type SiteChange struct {
	Type    string         `json:"type"`
	Call    string         `json:"call"`
	Kind    string         `json:"kind"`
	Tier    string         `json:"tier"`
	Origin  *Frame         `json:"origin"`
	Base    compare.Totals `json:"base"`
	Current compare.Totals `json:"current"`
	Change  compare.Totals `json:"change"`
	CallStack
}

func lineChange(l compare.Line) LineChange {
	return LineChange{l.Label, optionalFrame(l.Frame), known(l.Purpose), l.Base, l.Current, l.Change()}
}

func runOf(r compare.Run) Run {
	return Run{
		CutShort: r.Scope.CutShort, Complete: r.Certainty == snapshot.Exact, Certainty: certainties[r.Certainty],
		Stacks:    r.Start.Stacks,
		HeldBytes: r.Held(), Memory: newBuilder(r.Snapshot, r.Scope).usage(r.Memory),
	}
}

func writeJSONComparison(w io.Writer, in Input) error {
	r := in.Comparison
	outline := &Comparison{
		Schema: Schema, Verdict: in.Verdict, Base: runOf(r.Base), Current: runOf(r.Current),
		Lines: convert(r.Lines, lineChange), UnchangedLines: r.UnchangedLines, Sites: []SiteChange{},
		UnchangedSites: r.UnchangedSites,
	}
	j := &jsonWriter{out: w}
	return j.document(outline, list{"sites", len(r.Sites), func(i int, margin string) {
		s := r.Sites[i]
		change := SiteChange{
			Type: s.Type, Call: s.Call, Kind: s.Kind.String(), Tier: s.Tier.String(), Origin: optionalFrame(s.Origin),
			Base: s.Base, Current: s.Current, Change: s.Change(),
			CallStack: callStack(events.Stack{Truncated: s.Stack.Truncated, Note: s.Stack.Note}),
		}
		j.object(change, margin, j.stack(s.Stack.Frames))
	}})
}
