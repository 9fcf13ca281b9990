// Package gate decides whether a run passes the conditions of --fail-on.
package gate

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/findings/suppress"
	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// The exit statuses.
const (
	Passed     = 0
	Failed     = 10
	CannotTell = 11
)

// Options are the flags of the same names.
type Options struct {
	FailOn       []string
	Warmup       time.Duration
	Suppressions []string // paths
	// Types are all that leak:TYPE may name.
	Types []string
}

// Gate judges runs.
type Gate struct {
	conditions []condition
	warmup     time.Duration
	rules      suppress.Rules // the user's
}

// New checks the options and reads the suppressions.
func New(options Options) (*Gate, error) {
	conditions, err := parseConditions(options.FailOn, options.Types)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--fail-on: %w", err)
	case options.Warmup < 0:
		return nil, fmt.Errorf("--warmup %s: give a time of 0 or more, such as 30s", options.Warmup)
	case len(conditions) == 0 && (options.Warmup > 0 || len(options.Suppressions) > 0):
		return nil, errors.New("--warmup and --suppressions only bear on --fail-on: add that, such as --fail-on leak")
	}
	g := &Gate{conditions: conditions, warmup: options.Warmup}
	for _, path := range options.Suppressions {
		rules, err := readRules(path)
		if err != nil {
			return nil, fmt.Errorf("--suppressions: %w", err)
		}
		g.rules = append(g.rules, rules...)
	}
	return g, nil
}

func readRules(path string) (suppress.Rules, error) {
	file, err := invoker.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rules, err := suppress.Parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return rules, nil
}

// Judge returns the status of a finished run, and writes the reasons. A condition
// that surely holds fails the run whatever else is in doubt.
func (g *Gate) Judge(source snapshot.Source, out io.Writer) int {
	if len(g.conditions) == 0 {
		return Passed
	}
	t := g.newTrial(source)
	var texts []string
	status := Passed
	for _, c := range g.conditions {
		evidence := t.evidence(c)
		if len(evidence) > 0 {
			status = Failed
			writeList(out, "--fail-on "+c.text+" failed:", evidence)
		}
		texts = append(texts, c.text)
	}
	if status == Failed {
		return Failed
	}
	if doubts := t.doubts(); len(doubts) > 0 {
		writeList(out, "--fail-on cannot tell:", doubts)
		return CannotTell
	}
	fmt.Fprintf(out, "gpumemtop: --fail-on %s passed%s\n", safetext.Line(strings.Join(texts, ",")), t.excusedNote())
	return Passed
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

// doubts lists why the lack of evidence may mean nothing.
func (t *trial) doubts() (doubts []string) {
	if !slices.ContainsFunc(t.view.Processes, usedGPU) {
		doubts = append(doubts, "no GPU call was seen (gpumemtop doctor says what is probed)")
	}
	if t.warmup > 0 && t.view.Now <= t.warmup && t.asks(leakOfMemory, leakOfType, growth) {
		doubts = append(doubts, fmt.Sprintf("the run ended within the warm-up of %s", t.warmup))
	}
	if t.view.Forgotten > 0 && t.asks(leakOfMemory, leakOfType, growth) {
		doubts = append(doubts, fmt.Sprintf("%d exited processes were dropped to bound memory", t.view.Forgotten))
	}
	for i := range t.view.Processes {
		p := &t.view.Processes[i]
		for _, gap := range p.Gaps {
			doubts = append(doubts, strings.TrimSuffix(fmt.Sprintf("%s has a gap, %s: %s", name(p), gap.Kind, gap.Detail), ": "))
		}
		if !p.Exited && p.Objects > 0 && t.asks(leakOfMemory, leakOfType) {
			doubts = append(doubts, name(p)+" is still running, so what it holds at exit is not known")
		}
	}
	for _, c := range t.conditions {
		if c.kind == leakOfType && !slices.ContainsFunc(t.view.Processes, func(p snapshot.Process) bool { _, watched := p.Handles[c.objectType]; return watched }) {
			doubts = append(doubts, c.objectType+" was not watched: its API was not used, or --deep was off")
		}
	}
	return doubts
}

func (t *trial) asks(kinds ...conditionKind) bool {
	return slices.ContainsFunc(t.conditions, func(c condition) bool { return slices.Contains(kinds, c.kind) })
}

func usedGPU(p snapshot.Process) bool { return len(p.ByAPI) > 0 || len(p.Handles) > 0 }

func name(p *snapshot.Process) string { return fmt.Sprintf("%s (PID %d)", p.Name, p.PID) }

// mayOverstate reports whether a gap could make a process seem to hold more than it does.
func mayOverstate(p *snapshot.Process) bool {
	return p.Certainty == snapshot.Doubtful
}
