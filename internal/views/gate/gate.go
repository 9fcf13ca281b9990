// Package gate decides whether a run passes the conditions of --fail-on.
package gate

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings/suppress"
	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Options are the flags of the same names.
type Options struct {
	FailOn       []string
	Warmup       time.Duration
	Suppressions []string // paths
	AcceptGap    []string
	// Types are all that leak:TYPE may name.
	Types   []string
	HasBase bool
}

// Gate judges runs.
type Gate struct {
	conditions []condition
	warmup     time.Duration
	accepted   []events.GapKind
	rules      []userRule
}

type userRule struct {
	suppress.Rule
	path string
}

// New checks the options and reads the suppressions.
func New(options Options) (*Gate, error) {
	conditions, err := parseConditions(options.FailOn, options.Types)
	g := &Gate{conditions: conditions, warmup: options.Warmup}
	switch {
	case err != nil:
		return nil, fmt.Errorf("--fail-on: %w", err)
	case options.Warmup < 0:
		return nil, fmt.Errorf("--warmup %s: give a time of 0 or more, such as 30s", options.Warmup)
	case len(conditions) == 0 && (options.Warmup > 0 || len(options.Suppressions)+len(options.AcceptGap) > 0):
		return nil, errors.New("--warmup, --suppressions and --accept-gap only bear on --fail-on: add that, such as --fail-on leak")
	case g.asks(peakAboveBase) && !options.HasBase:
		return nil, errors.New("--fail-on peak:+… needs a recording to compare with: add --base OLD, " +
			"which `gpumemtop run --record OLD` makes")
	}
	if g.accepted, err = parseGapKinds(options.AcceptGap); err != nil {
		return nil, fmt.Errorf("--accept-gap: %w", err)
	}
	for _, path := range options.Suppressions {
		if err := g.readRules(path); err != nil {
			return nil, fmt.Errorf("--suppressions: %w", err)
		}
	}
	return g, nil
}

func parseGapKinds(items []string) (kinds []events.GapKind, err error) {
	for _, item := range items {
		kind := events.GapKind(strings.ReplaceAll(strings.ToLower(strings.TrimSpace(item)), "-", "_"))
		if !slices.Contains(events.GapKinds(), kind) {
			var known []string
			for _, kind := range events.GapKinds() {
				known = append(known, string(kind))
			}
			return nil, fmt.Errorf("there is no kind of gap %q: use one of %s", item, strings.Join(known, ", "))
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func (g *Gate) readRules(path string) error {
	file, err := invoker.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	rules, err := suppress.Parse(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, rule := range rules {
		g.rules = append(g.rules, userRule{rule, path})
	}
	return nil
}

func (g *Gate) asks(kinds ...conditionKind) bool {
	return slices.ContainsFunc(g.conditions, func(c condition) bool { return slices.Contains(kinds, c.kind) })
}

// Judge returns nil if there is no condition. View has all sites of a finished run, and
// those that the user's rules excuse are marked in it. Source, which view came from, is
// needed only for a warm-up, and base only for a rise of the peak.
//
// A condition that surely holds fails the run, whatever else is in doubt.
func (g *Gate) Judge(source snapshot.Source, view, base *snapshot.Snapshot) *Verdict {
	if len(g.conditions) == 0 {
		return nil
	}
	t := g.newTrial(source, view, base)
	verdict := &Verdict{Outcome: Pass, Doubts: t.doubts()}
	for _, c := range g.conditions {
		proof, doubts := t.examine(c)
		result := Result{Condition: c.text, Outcome: Pass, Reasons: []string{}}
		if len(proof) > 0 {
			result.Outcome, result.Reasons, verdict.Outcome = Fail, proof, Fail
		} else if len(doubts)+len(verdict.Doubts) > 0 {
			result.Outcome, result.Reasons = Unknown, append(result.Reasons, doubts...)
		}
		if verdict.Outcome == Pass {
			verdict.Outcome = result.Outcome
		}
		verdict.Conditions = append(verdict.Conditions, result)
	}
	verdict.Status = statuses[verdict.Outcome]
	verdict.SuppressedSites, verdict.UnusedSuppressions = len(t.excused), t.unusedRules()
	t.markSuppressed(view)
	return verdict
}
