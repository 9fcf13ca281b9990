package gate

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/findings/suppress"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// trial is one run before the gate.
type trial struct {
	*Gate
	view    *snapshot.Snapshot
	excused map[*snapshot.Site]bool
	startUp map[siteName]bool
}

type siteName struct {
	process events.ProcessID
	site    snapshot.SiteID
}

func (g *Gate) newTrial(source snapshot.Source) *trial {
	t := &trial{Gate: g, view: source.Snapshot(snapshot.Query{AllSites: true}), excused: map[*snapshot.Site]bool{}, startUp: map[siteName]bool{}}
	// Only the whole run shows where a runtime started.
	for _, p := range t.view.Processes {
		for i := range p.Sites {
			t.startUp[siteName{p.ID, p.Sites[i].ID}] = p.Sites[i].StartUp
		}
	}
	if g.warmup > 0 {
		t.view = source.Snapshot(snapshot.Query{AllSites: true, Since: g.warmup})
	}
	return t
}

// evidence lists the ways in which a condition surely holds.
func (t *trial) evidence(c condition) (lines []string) {
	if c.kind == peakAbove {
		return t.peak(c.bytes)
	}
	for i := range t.view.Processes {
		p := &t.view.Processes[i]
		if c.kind == growth {
			lines = append(lines, t.growth(p)...)
		} else if p.Exited && !mayOverstate(p) {
			lines = append(lines, t.leaks(p, c)...)
		}
	}
	return lines
}

func (t *trial) leaks(p *snapshot.Process, c condition) (lines []string) {
	for i := range p.Sites {
		site := &p.Sites[i]
		held := fmt.Sprintf("%d %s", site.Live, site.Type)
		if site.Usage.Outstanding > 0 {
			held = units.Bytes(site.Usage.Outstanding) + " in " + held
		}
		switch {
		case c.kind == leakOfMemory && (site.Usage.Outstanding == 0 || !snapshot.IsMemory(site.Kind)):
		case c.kind == leakOfType && (site.Live == 0 || site.Type != c.objectType):
		case t.startUp[siteName{p.ID, site.ID}] || t.rules.Match(site) || suppress.Shipped().Match(site):
			t.excused[site] = true
		case len(site.Stack.Frames) == 0:
			lines = append(lines, fmt.Sprintf("%s held %s at exit, from %s (with no stack, most suppressions cannot match)", name(p), held, site.Call))
		default:
			lines = append(lines, fmt.Sprintf("%s held %s at exit, from %s", name(p), held, findings.Place(site)))
		}
	}
	return lines
}

// growth leaves the shipped rules aside: a cache may be kept, but not grow for ever.
func (t *trial) growth(p *snapshot.Process) (lines []string) {
	excused := false
	for i := range p.Sites {
		site := &p.Sites[i]
		switch {
		case !site.Grows:
		case t.rules.Match(site):
			t.excused[site] = true
			excused = true
		default:
			lines = append(lines, fmt.Sprintf("%s grew steadily, to %s, at %s", name(p), highest(site), findings.Place(site)))
		}
	}
	for _, finding := range p.Findings {
		if finding.Kind == snapshot.FindingGrowth && finding.Site == 0 && !excused {
			lines = append(lines, name(p)+": "+finding.Summary)
		}
	}
	return lines
}

func highest(site *snapshot.Site) string {
	peak := site.Trend.Last.Peak
	if peak.Bytes == 0 {
		return fmt.Sprintf("%d %s", peak.Objects, site.Type)
	}
	return fmt.Sprintf("%s in %d %s", units.Bytes(peak.Bytes), peak.Objects, site.Type)
}

// peak judges all processes together. If one's figures may be too high, another
// can still be over the limit by itself.
func (t *trial) peak(limit uint64) []string {
	over := func(who string, peak uint64) []string {
		return []string{fmt.Sprintf("%s peaked at %s (%d bytes), above the limit of %d", who, units.Bytes(peak), peak, limit)}
	}
	if t.view.Memory.Peak > limit && !slices.ContainsFunc(t.view.Processes, func(p snapshot.Process) bool { return mayOverstate(&p) }) {
		return over("memory", t.view.Memory.Peak)
	}
	for i := range t.view.Processes {
		if p := &t.view.Processes[i]; p.Memory.Peak > limit && !mayOverstate(p) {
			return over(name(p), p.Memory.Peak)
		}
	}
	return nil
}

func (t *trial) excusedNote() string {
	if len(t.excused) == 0 {
		return ""
	}
	return fmt.Sprintf(" (suppressed sites: %d)", len(t.excused))
}
