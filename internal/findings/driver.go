package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

func (q *inquiry) orphaned(s *subject) []ranked {
	if !s.Exited || len(s.Survivors) == 0 {
		return nil
	}
	held, bytes := "an unknown amount", uint64(0)
	if s.Traced {
		held, bytes = s.size(s.Memory.Outstanding), s.Memory.Outstanding
	} else if s.DriverBytes != nil {
		held, bytes = units.Bytes(*s.DriverBytes)+" by the driver's figure", *s.DriverBytes
	}
	var children []string
	for _, child := range s.Survivors[:min(len(s.Survivors), mostNames)] {
		children = append(children, fmt.Sprintf("%s (PID %d)", child.Name, child.PID))
	}
	f := newFinding(snapshot.FindingOrphaned, s, nil, cause, bytes)
	f.Summary = fmt.Sprintf("%s exited holding %s. The driver may not free that while its children keep the device open: %s.",
		words.Process(&s.Process.Process), held, list(children, len(s.Survivors)))
	f.Advice = "End those children."
	return []ranked{f}
}

// untracedRises returns the steps of the floor of what only the driver sees. The
// driver knows no progress, so here the clock stands in for it.
func (s *subject) untracedRises() (rises []rise) {
	points := s.UntracedTimeline
	for s.Exited && len(points) > 1 && points[len(points)-1].Last < points[len(points)-2].Last {
		points = points[:len(points)-1] // the process was shutting down
	}
	if len(points) == 0 {
		return nil
	}
	floor := points[len(points)-1].Last
	for i := len(points) - 1; i > 0 && s.usable(points[i].Start); i-- {
		floor = min(floor, points[i].Min)
		if below := min(floor, points[i-1].Min); below < floor {
			rises = append(rises, rise{at: points[i].Start, progress: uint64(points[i].Start),
				gain: snapshot.Level{Bytes: floor - below}})
		}
	}
	slices.Reverse(rises)
	return rises
}

// untracedGrowth compares with the driver, which loses no events. A lost creation
// could look the same, though, so it too starts after the last loss.
func (q *inquiry) untracedGrowth(s *subject) []ranked {
	const leastBytes, shortestSpan, fewestSamples = 4 << 20, 2 * time.Second, 6
	rises, handles := s.untracedRises(), s.growingHandles()
	if len(rises) == 0 || s.view.Moment {
		return nil
	}
	// Kernels that are loaded for new shapes add up too, but do not go on to the end.
	end := uint64(s.end())
	c := course{bytesOf, climb(rises).gain().Bytes, end - min(end, uint64(shortestSpan)), end, fewestSamples}.growthIn(rises)
	if c == nil && handles != nil {
		// The handles show that it is steady, which the driver's few samples may not.
		c = slices.DeleteFunc(rises, func(r rise) bool { return r.at < handles.growth.from })
	} else if c != nil && !c.steady(bytesOf) && handles == nil {
		return nil
	}
	// The first rise only marks the start, and may be the making of a context.
	if len(c) < 2 || c[1:].gain().Bytes < leastBytes || c.span() < shortestSpan {
		return nil
	}
	from, to, gain := c.first().at, c.last().at, c[1:].gain().Bytes
	before, after := levelAt(s.DriverTimeline, from), levelAt(s.DriverTimeline, to)
	if after < before+gain/2 {
		return nil // the difference grew because our figure fell
	}
	f := newFinding(snapshot.FindingUntracedGrowth, s, nil, q.standingOf(gain, 10), gain)
	pace := s.tense("grows ", "grew ") + rate(c.rate(bytesOf), byteCount, c.rate(bytesOf) >= 1<<20)
	driver := fmt.Sprintf("from %s to %s", units.Bytes(before), units.Bytes(after))
	if !s.Traced {
		f.Summary = fmt.Sprintf("The driver's figure %s, %s, in %s, which makes no traced call.", pace, driver, q.who(s))
		return []ranked{f}
	}
	f.Summary = fmt.Sprintf("Memory that only the driver sees %s in %s: its figure went %s, and the traced one from %s to %s.",
		pace, q.who(s), driver, s.size(levelAt(s.Timeline, from)), s.size(levelAt(s.Timeline, to)))
	if handles == nil {
		if f.standing == minor && gain < 256<<20 {
			f.standing = trifle // as much as the kernels that are loaded for new shapes
		}
		f.Summary += " Handles, compiled code or an allocator that is not traced may hold it."
		return []ranked{f}
	}
	at := handles.growth.sites[0]
	f.Site, f.Line, f.Advice = at.ID, at.LineFrame, growthAdvice(handles)
	f.Summary += fmt.Sprintf(" %s from %s piled up meanwhile.", q.holding(at, handles.growth.gain), at.place())
	return []ranked{f}
}

// growingHandles returns the heaviest growing handles that the program itself holds, or nil.
func (s *subject) growingHandles() (heaviest *group) {
	for _, g := range s.groups {
		if g.growth != nil && g.growth.gain.Bytes == 0 && g.released <= g.Objects/2 &&
			(heaviest == nil || g.weight() > heaviest.weight()) {
			heaviest = g
		}
	}
	return heaviest
}

func levelAt(timeline snapshot.Timeline, at time.Duration) (level uint64) {
	for _, point := range timeline {
		if point.Start <= at {
			level = point.Last
		}
	}
	return level
}

// driverSteps tells of the largest step. Loading a library's kernels takes a few hundred MiB, and is no news.
func (q *inquiry) driverSteps(s *subject) []ranked {
	const least, much = 256 << 20, 1 << 30
	var step snapshot.DriverStep
	for _, candidate := range s.DriverSteps {
		// A context takes up to a GiB or so.
		if candidate.Bytes > step.Bytes && s.usable(candidate.From) && (!candidate.StartUp || candidate.Bytes >= 4*much) {
			step = candidate
		}
	}
	if step.Bytes < least || !s.Traced || s.growingHandles() != nil {
		return nil
	}
	at := s.byID[step.After]
	f := newFinding(snapshot.FindingDriverStep, s, at, minor, step.Bytes)
	switch {
	case step.Bytes >= much:
		f.standing = q.standingOf(step.Bytes, 2)
	case step.Bytes < much/2:
		f.standing = trifle
	}
	f.Summary = fmt.Sprintf("The driver's figure for %s rose by %s in one step, between %s and %s into its run, "+
		"with no allocation behind it.",
		q.who(s), units.Bytes(step.Bytes), s.when(step.From), s.when(step.At))
	if at != nil {
		f.Summary += " The latest call before that came from " + at.place() + "."
	}
	if step.Kept < step.Bytes/2 {
		f.Summary += " It was given back later."
	}
	f.Summary += " Likely causes: a kernel's local memory or stack, which is reserved for every thread that can run at once; " +
		"a larger device heap or printf buffer; code that was loaded; or a buffer's first use."
	f.Advice = "Look for a kernel with large local arrays or recursion that is first launched at that time."
	return []ranked{f}
}

// idleContexts needs exact figures: with a gap, unseen memory may lie on the device.
// So may memory that was imported.
func (q *inquiry) idleContexts(s *subject) (findings []ranked) {
	const patience, most = 5 * time.Second, 8
	if s.Certainty != snapshot.Exact || s.view.Since != 0 || s.ByDevice["unknown"].Allocations > 0 ||
		s.ByKind[events.KindImported].Allocations > 0 || len(s.Failures) > 0 && s.Memory.Allocations == 0 {
		return nil
	}
	for _, at := range s.sites {
		if at.Role != events.RoleContext || at.lingering.Objects <= at.Released || s.ByDevice[at.Device].Allocations > 0 ||
			len(findings) == most {
			continue
		}
		worksElsewhere := s.Memory.Allocations > 0
		if worksElsewhere && s.device(at.Device) == nil || !worksElsewhere && !s.Exited && s.end()-at.Trend.Last.At < patience {
			continue
		}
		bytes := s.DriverByDevice[at.Device]
		f := newFinding(snapshot.FindingIdleContext, s, at, q.standingOf(bytes, 3), bytes)
		if bytes == 0 && !worksElsewhere {
			f.standing = trifle // a program that gave up, or only asked about the device
		}
		f.Summary = fmt.Sprintf("Idle context on %s, where %s has allocated nothing: made at %s.", s.deviceName(at.Device),
			q.who(s), at.place())
		if bytes > 0 {
			f.Summary += fmt.Sprintf(" The driver counts %s for the process there.", units.Bytes(bytes))
		}
		f.Advice = "Choose the device before " + at.LineLabel + " runs, or hide the others from the process."
		findings = append(findings, f)
	}
	return findings
}
