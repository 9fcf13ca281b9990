package findings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// expected reports whether runtimes and frameworks keep such objects on purpose.
func (s *subject) expected(g *group) bool {
	return !slices.ContainsFunc(g.sites, func(site *snapshot.Site) bool { return site.Live > 0 && !s.read(site).expected() })
}

func (s *subject) heldAtExit() (findings []snapshot.Finding) {
	if !s.Exited || !s.reliable() {
		return nil
	}
	held, rest := foremost(s.groups, func(g *group) bool { return (g.Bytes > 0 && g.Objects > 0 || g.Objects > g.released) && !s.expected(g) })
	for _, g := range held {
		holding := slices.DeleteFunc(slices.Clone(g.sites), func(site *snapshot.Site) bool { return site.Live == 0 })
		var made uint64
		for _, site := range holding {
			made += site.Created
		}
		summary := fmt.Sprintf("Held at exit: %s from %s", s.holding(g.site(), g.Level), s.placeOfSome(g, holding))
		if made > g.Objects {
			summary += fmt.Sprintf(", of %s made", number(made))
		}
		findings = append(findings, snapshot.Finding{Kind: snapshot.FindingHeldAtExit, Site: g.site().ID, Summary: summary + "."})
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
		site, hold := g.mainHold()
		if site == nil || g.Bytes == 0 && g.growth == nil && s.holdsBytes(hold) {
			return false // it only follows from leaked buffers, which have their own finding
		}
		return g.growth != nil || s.Exited && !s.expected(g) || g.Bytes > 0 && g.released > 0
	})
	var links []*snapshot.Site // of the chains told so far
	for _, g := range held {
		site, hold := g.mainHold()
		if g.Bytes == 0 && slices.Contains(links, site) {
			continue
		}
		summary := s.describeRetain(g, hold)
		if hold.Child != "" {
			between, root := s.chain(hold)
			summary, links = s.describeChildren(g, between, root), append(links, between...)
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

// chain follows a hold down to the objects that the program itself still has,
// since those are what it forgot to release.
func (s *subject) chain(hold *snapshot.HeldBy) (between []*snapshot.Site, root *snapshot.HeldBy) {
	const longest = 4
	for len(between) < longest {
		site := s.children(hold)
		if site == nil || site.Released <= site.Live/2 {
			break
		}
		next := slices.IndexFunc(site.HeldBy, func(h snapshot.HeldBy) bool { return h.Child != "" })
		if next < 0 {
			break
		}
		between, hold = append(between, site), &site.HeldBy[next]
	}
	return between, hold
}

func (s *subject) describeChildren(g *group, between []*snapshot.Site, hold *snapshot.HeldBy) string {
	level := snapshot.Level{Objects: g.released}
	if g.released == g.Objects {
		level = g.Level
	}
	text := fmt.Sprintf("Released, but by the specification still held: %s from %s, kept by %s live %s from %s",
		s.holding(g.site(), level), g.place(), number(hold.Count), hold.Child, placeOf(hold.Call, blameOf(hold.Stack)))
	for _, site := range between {
		text += ", by way of " + site.Type
	}
	if s.Memory.Outstanding == 0 && s.Memory.Allocations > 0 {
		return text + ". No buffer is live."
	}
	return text + "."
}

// children returns the site of the children in a hold, or nil.
func (s *subject) children(hold *snapshot.HeldBy) *snapshot.Site {
	for i := range s.Sites {
		if site := &s.Sites[i]; site.Type == hold.Child && site.Call == hold.Call && site.Stack.ID == hold.Stack.ID && site.Live > 0 {
			return site
		}
	}
	return nil
}

func (s *subject) holdsBytes(hold *snapshot.HeldBy) bool {
	site := s.children(hold)
	return site != nil && site.Usage.Outstanding > 0
}

// idleContexts needs exact figures: with a gap, unseen memory may lie on the device.
// So may memory that was imported.
func (s *subject) idleContexts() (findings []snapshot.Finding) {
	const patience, most = 5 * time.Second, 8
	if s.Certainty != snapshot.Exact || s.ByDevice[unknownDevice].Allocations > 0 || s.ByKind[events.KindImported].Allocations > 0 {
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

func (s *subject) frameworkCache() []snapshot.Finding {
	const mostLines = 3
	var total uint64
	var lines []string
	var largest snapshot.SiteID
	for _, g := range s.groups {
		var cached uint64
		for _, site := range g.sites {
			if site.Usage.Outstanding > 0 && s.read(site).cache {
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
