package findings

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/suppress"
)

// expected reports whether runtimes and frameworks keep such objects on purpose.
func (g *group) expected() bool {
	return !slices.ContainsFunc(g.sites, func(site *snapshot.Site) bool { return site.Live > 0 && !suppress.Shipped().Match(site) })
}

func (s *subject) heldAtExit() (findings []snapshot.Finding) {
	if !s.Exited || !s.reliable() {
		return nil
	}
	held, rest := foremost(s.groups, func(g *group) bool { return (g.Bytes > 0 || g.Objects > g.released) && !g.expected() })
	for _, g := range held {
		findings = append(findings, snapshot.Finding{Kind: snapshot.FindingHeldAtExit, Site: g.site().ID, Summary: fmt.Sprintf(
			"Held at exit: %s from %s, of %s made.", s.holding(g.site(), g.Level), g.place(), number(g.created))})
	}
	if len(rest) > 0 {
		findings[len(findings)-1].Summary += fmt.Sprintf(" %s more.", counted(uint64(len(rest)), "smaller site holds", "smaller sites hold"))
	}
	return findings
}

// heldBy leaves a running program's ordinary references alone: only growth, or a
// released buffer that still takes room, makes them worth a finding.
func (s *subject) heldBy() (findings []snapshot.Finding) {
	if !s.reliable() {
		return nil
	}
	held, _ := foremost(s.groups, func(g *group) bool {
		site, _ := g.mainHold()
		return site != nil && (g.growth != nil || s.Exited && !g.expected() || g.Bytes > 0 && g.released > 0)
	})
	for _, g := range held {
		site, hold := g.mainHold()
		summary := s.describeRetain(g, hold)
		if hold.Child != "" {
			summary = s.describeChildren(g, hold)
		}
		findings = append(findings, snapshot.Finding{Kind: snapshot.FindingHeldBy, Site: site.ID, Summary: summary})
	}
	return findings
}

func (g *group) mainHold() (site *snapshot.Site, hold *snapshot.HeldBy) {
	for _, candidate := range g.sites {
		if len(candidate.HeldBy) > 0 && !isMapping(candidate.HeldBy[0].Child) && (hold == nil || candidate.HeldBy[0].Count > hold.Count) {
			site, hold = candidate, &candidate.HeldBy[0]
		}
	}
	return site, hold
}

func (s *subject) describeRetain(g *group, hold *snapshot.HeldBy) string {
	return fmt.Sprintf("Retained and not released as often: %s from %s, with %s left by %s.",
		s.holding(g.site(), g.Level), g.place(), counted(hold.Count, "reference", "references"), placeOf(hold.Call, blameOf(hold.Stack)))
}

// describeChildren follows the holds down to the objects that the program itself
// still has, since those are what it forgot to release.
func (s *subject) describeChildren(g *group, hold *snapshot.HeldBy) string {
	const longestChain = 4
	var between []string
	for len(between) < longestChain {
		next := s.holdOnChildren(hold)
		if next == nil {
			break
		}
		between, hold = append(between, hold.Child), next
	}
	level := snapshot.Level{Objects: g.released}
	if g.released == g.Objects {
		level = g.Level
	}
	text := fmt.Sprintf("Released, but by the specification still held: %s from %s, kept by %s live %s from %s",
		s.holding(g.site(), level), g.place(), number(hold.Count), hold.Child, placeOf(hold.Call, blameOf(hold.Stack)))
	if len(between) > 0 {
		text += ", by way of " + strings.Join(between, " and ")
	}
	if s.Memory.Outstanding == 0 && s.Memory.Allocations > 0 {
		return text + ". No buffer is live."
	}
	return text + "."
}

// holdOnChildren returns what keeps the children of a hold, if the program has
// released those too.
func (s *subject) holdOnChildren(hold *snapshot.HeldBy) *snapshot.HeldBy {
	for i := range s.Sites {
		site := &s.Sites[i]
		if site.Type != hold.Child || site.Call != hold.Call || site.Stack.ID != hold.Stack.ID || site.Released <= site.Live/2 {
			continue
		}
		if j := slices.IndexFunc(site.HeldBy, func(h snapshot.HeldBy) bool { return h.Child != "" }); j >= 0 {
			return &site.HeldBy[j]
		}
	}
	return nil
}

// idleContexts needs exact figures: with a gap, unseen memory may lie on the device.
func (s *subject) idleContexts() (findings []snapshot.Finding) {
	const patience, most = 5 * time.Second, 8
	if s.Certainty != snapshot.Exact || s.ByDevice[unknownDevice].Allocations > 0 {
		return nil
	}
	for i := range s.Sites {
		site := &s.Sites[i]
		if site.Role != events.RoleContext || site.Live == site.Released || s.ByDevice[site.Device].Allocations > 0 || len(findings) == most {
			continue
		}
		device, worksElsewhere := s.device(site.Device), s.Memory.Allocations > 0
		if worksElsewhere && device == nil || !worksElsewhere && !s.Exited && s.end()-site.Trend.Last.At < patience {
			continue
		}
		summary := fmt.Sprintf("Idle context on %s, where this process has allocated nothing: made at %s.", deviceName(device), placeOf(site.Call, blameOf(site.Stack)))
		if bytes := s.DriverByDevice[site.Device]; bytes > 0 {
			summary += fmt.Sprintf(" The driver counts %s for the process there.", byteCount(float64(bytes)))
		}
		findings = append(findings, snapshot.Finding{Kind: snapshot.FindingIdleContext, Site: site.ID, Summary: summary})
	}
	return findings
}

func passesThrough(site *snapshot.Site, modulePrefixes ...string) bool {
	return slices.ContainsFunc(site.Stack.Frames, func(f events.Frame) bool { return hasAnyPrefix(path.Base(f.Module), modulePrefixes) })
}

// isPyTorchCache is false for the stream-ordered backend, where each allocation is a tensor.
func isPyTorchCache(site *snapshot.Site) bool {
	return isMemory(site) && !strings.Contains(site.Call, "Async") && passesThrough(site, "libc10_cuda", "libc10_hip")
}

func (s *subject) frameworkCache() []snapshot.Finding {
	const mostLines = 3
	var total uint64
	var lines []string
	var largest snapshot.SiteID
	for _, g := range s.groups {
		var cached uint64
		for _, site := range g.sites {
			if site.Usage.Outstanding > 0 && isPyTorchCache(site) {
				cached += site.Usage.Outstanding
			}
		}
		if cached > 0 && largest == 0 {
			largest = g.site().ID
		}
		if total += cached; cached > 0 && len(lines) < mostLines && g.origin != (events.Frame{}) {
			lines = append(lines, fmt.Sprintf("%s at %s", byteCount(float64(cached)), Describe(g.origin)))
		}
	}
	if total == 0 {
		return nil
	}
	summary := fmt.Sprintf("PyTorch's cache is %s of the %s held.", s.size(total), s.size(s.Memory.Outstanding))
	if len(lines) > 0 {
		summary += " It grew by " + strings.Join(lines, ", ") + "."
	}
	summary += " Which tensors lie inside cannot be seen from here: use torch.cuda.memory._record_memory_history() and _dump_snapshot()."
	return []snapshot.Finding{{Kind: snapshot.FindingFrameworkCache, Site: largest, Summary: summary}}
}
