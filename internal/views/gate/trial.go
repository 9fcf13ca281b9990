package gate

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/findings/suppress"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// trial is one run before the gate.
type trial struct {
	*Gate
	// view is the whole run, judged with the warm-up and without the accepted gaps.
	// late has only the objects made after the warm-up, and is nil if they cannot be had.
	view, late, base *snapshot.Snapshot
	startUp          map[snapshot.SiteRef]bool
	// excused is true where a rule of the user's did that.
	excused map[snapshot.SiteRef]bool
	used    map[int]bool // by index of the rule
}

func (g *Gate) newTrial(source snapshot.Source, view, base *snapshot.Snapshot) *trial {
	t := &trial{
		Gate: g, view: view, base: base,
		startUp: map[snapshot.SiteRef]bool{}, excused: map[snapshot.SiteRef]bool{}, used: map[int]bool{},
	}
	if g.warmup > 0 || len(g.accepted) > 0 {
		t.view = g.withoutAccepted(view)
		(&findings.Explainer{Warmup: g.warmup}).Explain(t.view)
	}
	if g.warmup == 0 {
		t.late = t.view
	} else if source != nil && g.asks(leakOfMemory, leakOfType) {
		t.late = g.withoutAccepted(source.Snapshot(snapshot.Query{AllSites: true, Since: g.warmup}))
	}
	// Only the whole run shows where a runtime started.
	for _, p := range view.Processes {
		for i := range p.Sites {
			t.startUp[snapshot.SiteRef{Process: p.ID, Site: p.Sites[i].ID}] = p.Sites[i].StartUp
		}
	}
	return t
}

func (g *Gate) unaccepted(gaps []events.Gap) []events.Gap {
	return slices.DeleteFunc(slices.Clone(gaps), func(gap events.Gap) bool { return slices.Contains(g.accepted, gap.Kind) })
}

// withoutAccepted returns a copy that may be explained again.
func (g *Gate) withoutAccepted(view *snapshot.Snapshot) *snapshot.Snapshot {
	twin := *view
	twin.Gaps, twin.Processes = g.unaccepted(view.Gaps), slices.Clone(view.Processes)
	twin.Certainty = snapshot.CertaintyOf(twin.Gaps)
	for i := range twin.Processes {
		p := &twin.Processes[i]
		p.Gaps, p.Sites = g.unaccepted(p.Gaps), slices.Clone(p.Sites)
		p.Certainty = snapshot.CertaintyOf(p.Gaps)
	}
	return &twin
}

// doubts lists why the lack of evidence may mean nothing, whatever the condition.
func (t *trial) doubts() []string {
	doubts := []string{}
	if !slices.ContainsFunc(t.view.Processes, usedGPU) && t.view.Memory.Allocations == 0 {
		doubts = append(doubts, "no GPU call was seen (gpumemtop doctor says what is probed)")
	}
	for _, gap := range t.view.Gaps {
		whose := "the trace"
		for i := range t.view.Processes {
			p := &t.view.Processes[i]
			if at := slices.IndexFunc(p.Gaps, func(own events.Gap) bool { return own.Kind == gap.Kind }); at >= 0 {
				whose, gap = name(p), p.Gaps[at]
				break
			}
		}
		doubts = append(doubts, fmt.Sprintf("%s has a gap: %s To decide in spite of it, add --accept-gap %s.", whose,
			words.Gap(gap), gap.Kind))
	}
	for i := range t.view.Processes {
		if p := &t.view.Processes[i]; !p.Exited && !p.Bystander {
			doubts = append(doubts, name(p)+" is still running, so what it will take and keep is not known")
		}
	}
	return doubts
}

func usedGPU(p snapshot.Process) bool { return len(p.ByAPI) > 0 || len(p.Handles) > 0 }

func name(p *snapshot.Process) string { return words.Process(&p.Process) }

// excuses reports whether a rule covers a site. What runtimes and frameworks keep on purpose counts only if asked.
func (t *trial) excuses(p *snapshot.Process, site *snapshot.Site, shipped bool) bool {
	ref := snapshot.SiteRef{Process: p.ID, Site: site.ID}
	byUser := false
	for i := range t.rules {
		if t.rules[i].Match(site) {
			t.used[i], byUser = true, true
		}
	}
	if !byUser && (!shipped || !t.startUp[ref] && !suppress.Shipped().Match(site)) {
		return false
	}
	t.excused[ref] = byUser
	return true
}

func (t *trial) unusedRules() []string {
	unused := []string{}
	for i, rule := range t.rules {
		if !t.used[i] {
			unused = append(unused, fmt.Sprintf("%s:%d: %s", rule.path, rule.Line, words.Clip(rule.Text, 200)))
		}
	}
	return unused
}

func (t *trial) markSuppressed(view *snapshot.Snapshot) {
	for _, p := range view.Processes {
		for i := range p.Sites {
			p.Sites[i].Suppressed = t.excused[snapshot.SiteRef{Process: p.ID, Site: p.Sites[i].ID}]
		}
	}
}
