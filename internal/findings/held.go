package findings

import (
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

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
		if g.pilesUpContexts(q.peak) {
			f.standing = min(f.standing, manyHandles)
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
		if bytes := at.process.DriverBytes; bytes != nil && at.Role == events.RoleContext {
			f.Summary += " The driver " + at.process.tense("counts ", "counted ") + units.Bytes(*bytes) + " for the process."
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
