package gate

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
)

// The exit statuses.
const (
	Passed     = 0
	Failed     = 10
	CannotTell = 11
)

// Outcome is that of one condition, or of all.
type Outcome string

// The outcomes.
const (
	Pass    Outcome = "pass"
	Fail    Outcome = "fail"
	Unknown Outcome = "unknown"
)

var statuses = map[Outcome]int{Pass: Passed, Fail: Failed, Unknown: CannotTell}

// Verdict is what a gate makes of a run. Its sentences hold untrusted text.
type Verdict struct {
	Outcome    Outcome  `json:"outcome"`
	Status     int      `json:"status"`
	Conditions []Result `json:"conditions"`
	// Doubts say why no condition can be cleared.
	Doubts             []string `json:"doubts"`
	SuppressedSites    int      `json:"suppressed_sites"`
	UnusedSuppressions []string `json:"unused_suppressions"`
}

// Result is the outcome of one condition, with why it failed or why it alone cannot be told.
type Result struct {
	Condition string   `json:"condition"`
	Outcome   Outcome  `json:"outcome"`
	Reasons   []string `json:"reasons"`
}

// AddDoubt keeps a run from passing, for a reason that the snapshot does not show. A nil verdict stays so.
func (v *Verdict) AddDoubt(text string) {
	if v == nil {
		return
	}
	v.Doubts = append(v.Doubts, text)
	for i := range v.Conditions {
		if v.Conditions[i].Outcome == Pass {
			v.Conditions[i].Outcome = Unknown
		}
	}
	if v.Outcome == Pass {
		v.Outcome, v.Status = Unknown, CannotTell
	}
}

// WriteText gives the outcome and its reasons.
func (v *Verdict) WriteText(out io.Writer) {
	var conditions []string
	doubts := slices.Clone(v.Doubts)
	for _, result := range v.Conditions {
		conditions = append(conditions, result.Condition)
		if result.Outcome == Fail {
			writeList(out, "--fail-on "+result.Condition+" failed:", result.Reasons)
		} else {
			doubts = append(doubts, result.Reasons...)
		}
	}
	switch {
	case v.Outcome == Unknown:
		writeList(out, "--fail-on cannot tell:", doubts)
	case v.Outcome == Pass && v.SuppressedSites > 0:
		writeList(out, fmt.Sprintf("--fail-on %s passed (suppressed sites: %d)", strings.Join(conditions, ","), v.SuppressedSites),
			nil)
	case v.Outcome == Pass:
		writeList(out, "--fail-on "+strings.Join(conditions, ",")+" passed", nil)
	}
	if len(v.UnusedSuppressions) > 0 {
		writeList(out, "unused suppressions:", v.UnusedSuppressions)
	}
}

func writeList(out io.Writer, title string, lines []string) {
	const most = 10
	fmt.Fprintln(out, "gpumemtop:", safetext.Line(title))
	for _, line := range lines[:min(len(lines), most)] {
		fmt.Fprintln(out, " ", safetext.Line(line))
	}
	if len(lines) > most {
		fmt.Fprintf(out, "  and %d more\n", len(lines)-most)
	}
}
