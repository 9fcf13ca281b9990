package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// isLeftOver reports whether a process exited with objects that no runtime or framework keeps on purpose.
func (s *site) isLeftOver() bool {
	return s.process.Exited && s.Live > 0 && s.Tier != snapshot.TierInside && s.process.reliable() && !s.expected()
}

func (q *inquiry) heldAtExit() (findings []ranked) {
	var left []*group
	var total uint64
	for _, g := range q.groups {
		if g = g.only((*site).isLeftOver); g != nil && (g.Bytes > 0 || g.Objects > g.released) {
			left, total = append(left, g), total+g.Bytes
		}
	}
	left, others := foremost(left, func(*group) bool { return true })
	for _, g := range left {
		at, rank := g.site(), minor
		if total >= q.peak/3 && g.Bytes > 0 && g.Bytes >= total/10 || q.peak == 0 {
			rank = manyLeftover
		}
		var made uint64
		for _, at := range g.sites {
			made += at.Created
		}
		f := newFinding(snapshot.FindingHeldAtExit, nil, at, rank, g.Bytes)
		f.Summary = fmt.Sprintf("Held at exit: %s from %s%s", q.holding(at, g.Level), at.place(), q.among(g.sites))
		if at.Reserves != "" {
			f.Summary = fmt.Sprintf("Held at exit: %s that %s took at %s%s", q.size(g.Bytes), poolName(at.Reserves), at.place(), q.among(g.sites))
		} else if made > g.Objects {
			f.Summary += ", of " + words.Grouped(made) + " made"
		}
		f.Summary += "."
		if f.Advice = "Release what " + at.LineLabel + " makes, unless it is meant to stay to the end."; len(at.frames) == 0 {
			f.Advice = stackAdvice
		}
		findings = append(findings, f)
	}
	if others > 0 {
		findings[len(findings)-1].Summary += fmt.Sprintf(" The same goes for %s.", words.Count(others, "smaller line"))
	}
	return findings
}

// heldBy leaves a running program's ordinary references alone: only growth, or a
// released buffer that still takes room, makes them worth a finding.
func (q *inquiry) heldBy() (findings []ranked) {
	held, _ := foremost(q.groups, func(g *group) bool {
		at, hold := g.mainHold()
		if at == nil || g.Bytes == 0 && g.growth == nil && at.process.holdsBytes(hold) {
			return false // it only follows from leaked buffers, which have their own finding
		}
		return g.causingHold() != nil || at.isLeftOver() || g.Bytes > 0 && g.released > 0
	})
	var links []*site // of the chains told so far
	for _, g := range held {
		at, hold := g.mainHold()
		if g.Bytes == 0 && slices.Contains(links, at) {
			continue
		}
		bytes := g.heldBytes()
		f := newFinding(snapshot.FindingHeldBy, nil, at, q.standingOf(bytes, 3), bytes)
		if g.causingHold() != nil {
			f.standing = min(f.standing, q.standingOfGrowth(g))
		}
		if g.growth != nil && hold.Child == "" {
			f.Bytes = min(f.Bytes, max(g.growth.gain.Bytes, 1)-1) // a wrapper that is copied retains too, so the growth says more
		}
		f.Summary = fmt.Sprintf("Retained and not released as often: %s from %s%s, with %s left by %s.",
			q.holding(at, g.Level), at.place(), q.among(g.sites), words.Count(hold.Count, "reference"), callAt(hold.Call, hold.Stack))
		if hold.Child != "" {
			var between []*site
			between, hold = at.process.chain(hold)
			f.Summary, links = q.describeChildren(g, at, between, hold), append(links, between...)
		}
		f.Line, f.Advice = hold.Origin, holdAdvice(hold)
		findings = append(findings, f)
	}
	return findings
}

// mainHold returns the commonest reason why a group's objects outlive their release, or nils.
func (g *group) mainHold() (at *site, hold *snapshot.HeldBy) {
	for _, candidate := range g.sites {
		if len(candidate.HeldBy) == 0 || !candidate.process.reliable() {
			continue
		}
		// Virtual memory is meant to be released once it is mapped.
		first := &candidate.HeldBy[0]
		if (!isMapping(first.Child) || candidate.API == "opencl") && (hold == nil || first.Count > hold.Count) {
			at, hold = candidate, first
		}
	}
	return at, hold
}

// heldBytes takes the objects of a site to be of one size.
func (g *group) heldBytes() (bytes uint64) {
	for _, at := range g.sites {
		if len(at.HeldBy) > 0 && at.Live > 0 {
			share := float64(min(max(at.Released, at.HeldBy[0].Count), at.Live)) / float64(at.Live)
			bytes += uint64(share * float64(at.Usage.Outstanding))
		}
	}
	return bytes
}

// causingHold is the main hold if it accounts for most of a group's growth, or nil.
func (g *group) causingHold() *snapshot.HeldBy {
	_, main := g.mainHold()
	if main == nil || g.growth == nil {
		return nil
	}
	var count uint64
	for _, at := range g.growth.sites {
		if len(at.HeldBy) > 0 && at.HeldBy[0].Call == main.Call {
			count += min(at.HeldBy[0].Count, at.Live)
		}
	}
	if count < g.growth.gain.Objects/2 {
		return nil
	}
	return main
}

func holdAdvice(hold *snapshot.HeldBy) string {
	place := cmp.Or(origin.Label(hold.Origin), hold.Call)
	switch {
	case isMapping(hold.Child):
		return "Unmap what " + place + " maps, before the release."
	case hold.Child != "":
		return "Release each " + hold.Child + " that " + place + " makes."
	}
	return "Give back the reference that " + place + " takes: release it, or drop what holds it."
}

// chain follows a hold down to the objects that the program itself still has,
// since those are what it forgot to release.
func (s *subject) chain(hold *snapshot.HeldBy) (between []*site, root *snapshot.HeldBy) {
	const longest = 4
	for len(between) < longest {
		at := s.children(hold)
		if at == nil || at.Released <= at.Live/2 {
			break
		}
		next := slices.IndexFunc(at.HeldBy, func(h snapshot.HeldBy) bool { return h.Child != "" })
		if next < 0 {
			break
		}
		between, hold = append(between, at), &at.HeldBy[next]
	}
	return between, hold
}

func (q *inquiry) describeChildren(g *group, at *site, between []*site, hold *snapshot.HeldBy) string {
	level := snapshot.Level{Objects: g.released}
	if g.released == g.Objects {
		level = g.Level
	}
	what := q.holding(at, level) + " from " + at.place() + q.among(g.sites)
	if isMapping(hold.Child) && len(between) == 0 {
		return fmt.Sprintf("Released while still mapped, and so not freed: %s, mapped by %s.", what, callAt(hold.Call, hold.Stack))
	}
	text := fmt.Sprintf("Released, but not yet freed: %s, kept by %s live %s from %s",
		what, words.Grouped(hold.Count), hold.Child, placeOf(hold.Call, origin.Of(hold.Stack)))
	for _, link := range between {
		text += ", by way of " + link.Type
	}
	if memory := at.process.Memory; memory.Outstanding == 0 && memory.Allocations > 0 {
		return text + ". No buffer is live."
	}
	return text + "."
}

// children returns the site of the children in a hold, or nil.
func (s *subject) children(hold *snapshot.HeldBy) *site {
	for _, at := range s.sites {
		if at.Type == hold.Child && at.Call == hold.Call && at.Stack.ID == hold.Stack.ID && at.Live > 0 {
			return at
		}
	}
	return nil
}

func (s *subject) holdsBytes(hold *snapshot.HeldBy) bool {
	at := s.children(hold)
	return at != nil && at.Usage.Outstanding > 0
}

// backlog tells where released buffers may have stayed, for their commands, well beyond the peak.
func (q *inquiry) backlog(s *subject) []ranked {
	const least = 16 << 20
	waiting := s.Backlog.PeakBound - min(s.Backlog.PeakBound, s.Memory.Peak)
	if waiting < max(least, s.Memory.Peak/2) || s.Backlog.PeakAt < s.view.Since {
		return nil
	}
	lines := Lines([]*snapshot.Process{s.Process}, func(site *snapshot.Site) snapshot.Level { return site.Backlog })
	at := q.largest(lines)
	if at == nil {
		return nil
	}
	f := newFinding(snapshot.FindingBacklog, s, at, q.standingOf(waiting, 2), waiting)
	f.Summary = fmt.Sprintf("Up to %s may have been held, though the peak of live buffers was %s: %s from %s%s were released "+
		"while queued commands could still use them, and the runtime frees them only once those have run.",
		units.Bytes(s.Backlog.PeakBound), s.size(s.Memory.Peak), q.holding(at, lines.Lines[0].Level), at.place(), q.among([]*site{at}))
	f.Advice = "Wait for the queue every few steps, with clFinish or a blocking call, so that the host does not run so far ahead."
	return []ranked{f}
}

func (q *inquiry) extraReleases() (findings []ranked) {
	const most = 3
	for _, s := range q.subjects {
		for _, extra := range s.ExtraReleases {
			at := s.byID[extra.Site]
			if at == nil || !s.reliable() || len(findings) == most {
				continue
			}
			// It corrupts the runtime's counts, however few the bytes.
			f := newFinding(snapshot.FindingExtraRelease, s, at, cause, max(at.Trend.LargestSize, at.Usage.Outstanding))
			f.Summary = fmt.Sprintf("Released once too often: %s gave up %s to %s from %s%s that had none left, and that only its children kept alive.",
				callAt(extra.Call, extra.Stack), words.Count(extra.Count, "reference"), at.Type, at.place(), q.among([]*site{at}))
			f.Line = cmp.Or(extra.Origin, f.Line)
			f.Advice = "Remove that release: the runtime may free the object while it is in use."
			findings = append(findings, f)
		}
	}
	return findings
}

// idleContexts needs exact figures: with a gap, unseen memory may lie on the device.
// So may memory that was imported.
func (q *inquiry) idleContexts(s *subject) (findings []ranked) {
	const patience, most = 5 * time.Second, 8
	if s.Certainty != snapshot.Exact || s.view.Since != 0 || s.ByDevice["unknown"].Allocations > 0 || s.ByKind[events.KindImported].Allocations > 0 {
		return nil
	}
	for _, at := range s.sites {
		if at.Role != events.RoleContext || at.Live == at.Released || s.ByDevice[at.Device].Allocations > 0 || len(findings) == most {
			continue
		}
		worksElsewhere := s.Memory.Allocations > 0
		if worksElsewhere && s.device(at.Device) == nil || !worksElsewhere && !s.Exited && s.end()-at.Trend.Last.At < patience {
			continue
		}
		bytes := s.DriverByDevice[at.Device]
		f := newFinding(snapshot.FindingIdleContext, s, at, q.standingOf(bytes, 3), bytes)
		f.Summary = fmt.Sprintf("Idle context on %s, where %s has allocated nothing: made at %s.", s.deviceName(at.Device), q.who(s), at.place())
		if bytes > 0 {
			f.Summary += fmt.Sprintf(" The driver counts %s for the process there.", units.Bytes(bytes))
		}
		f.Advice = "Choose the device before " + at.LineLabel + " runs, or hide the others from the process."
		findings = append(findings, f)
	}
	return findings
}
