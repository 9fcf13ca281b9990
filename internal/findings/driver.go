package findings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

const mostNames = 5

// outOfMemory returns the failures that stood, and apart those that a retry made good.
func (s *subject) outOfMemory() (fatal, survived []snapshot.Finding) {
	const most = 3
	for _, f := range s.distinctFailures() {
		switch {
		case !f.OutOfMemory || f.Last < s.view.Since:
		case f.Recovered && len(survived) < most:
			survived = append(survived, snapshot.Finding{Kind: snapshot.FindingOutOfMemory, Summary: s.describeFailure(f) +
				" An allocation at least as large succeeded afterwards, as when a cache is flushed."})
		case !f.Recovered && len(fatal) < most:
			fatal = append(fatal, snapshot.Finding{Kind: snapshot.FindingOutOfMemory, Summary: s.describeFailure(f)})
		}
	}
	return fatal, survived
}

// distinctFailures joins a failure with its retries, which differ only within a library.
func (s *subject) distinctFailures() (distinct []*snapshot.Failure) {
	for _, f := range s.Failures {
		i := slices.IndexFunc(distinct, func(known *snapshot.Failure) bool {
			return known.Origin == f.Origin && known.Call == f.Call && known.Error == f.Error && known.Size == f.Size &&
				known.Device == f.Device && known.Recovered == f.Recovered && known.OutOfMemory == f.OutOfMemory
		})
		if i < 0 {
			distinct = append(distinct, &f)
			continue
		}
		distinct[i].Count, distinct[i].Last = distinct[i].Count+f.Count, max(distinct[i].Last, f.Last)
	}
	return distinct
}

func (s *subject) describeFailure(f *snapshot.Failure) string {
	text := fmt.Sprintf("Out of memory %s into the trace: %s", duration(f.First), placeOf(f.Call, blameOf(f.Stack)))
	if f.Size > 0 {
		text += fmt.Sprintf(" asked for %s and", byteCount(float64(f.Size)))
	}
	text += " failed"
	if f.Error != "" {
		text += " with " + f.Error
	}
	if f.Count > 1 {
		text += fmt.Sprintf(", %s times", number(f.Count))
	}
	where := "GPU memory"
	if device := s.device(f.Device); device != nil {
		if where = deviceName(device); device.TotalBytes > 0 {
			where += fmt.Sprintf(" (%s)", byteCount(float64(device.TotalBytes)))
		}
	}
	if len(f.Holders) == 0 {
		return fmt.Sprintf("%s. No process was seen to hold %s then.", text, where)
	}
	var holders []string
	for i, h := range f.Holders {
		if i < mostNames || h.Process == s.ID {
			holders = append(holders, s.describeHolder(h))
		}
	}
	return fmt.Sprintf("%s. Holders of %s then: %s.", text, where, list(holders, len(f.Holders)))
}

func (s *subject) describeHolder(h snapshot.Holder) string {
	who, certainty := fmt.Sprintf("%s (PID %d)", h.Name, h.PID), snapshot.Exact
	if i := slices.IndexFunc(s.view.Processes, func(p snapshot.Process) bool { return p.ID == h.Process }); i >= 0 {
		certainty = s.view.Processes[i].Certainty
	}
	if h.Process == s.ID {
		who = "this process"
	}
	switch {
	case h.Traced != nil && h.DriverBytes != nil:
		return fmt.Sprintf("%s %s (%s by the driver)", who, qualified(*h.Traced, certainty), byteCount(float64(*h.DriverBytes)))
	case h.Traced != nil:
		return who + " " + qualified(*h.Traced, certainty)
	case h.DriverBytes != nil:
		return fmt.Sprintf("%s %s by the driver", who, byteCount(float64(*h.DriverBytes)))
	}
	return who + " an unknown amount"
}

func (s *subject) orphaned() []snapshot.Finding {
	if !s.Exited || len(s.Survivors) == 0 {
		return nil
	}
	held := "an unknown amount"
	if s.Traced {
		held = s.size(s.Memory.Outstanding)
	} else if s.DriverBytes != nil {
		held = byteCount(float64(*s.DriverBytes)) + " by the driver's figure"
	}
	var children []string
	for _, child := range s.Survivors[:min(len(s.Survivors), mostNames)] {
		children = append(children, fmt.Sprintf("%s (PID %d)", child.Name, child.PID))
	}
	return []snapshot.Finding{{Kind: snapshot.FindingOrphaned, Summary: fmt.Sprintf(
		"Exited holding %s, and %s the device open, so the driver may not free it until they end: %s.",
		held, counted(uint64(len(s.Survivors)), "child keeps", "children keep"), list(children, len(s.Survivors)))}}
}

// untracedGrowth compares with the driver, which loses no events. A lost creation
// could look the same, though, so it too starts after the last loss.
func (s *subject) untracedGrowth() []snapshot.Finding {
	const leastBytes, shortestSpan = 4 << 20, 2 * time.Second
	untraced := s.UntracedTimeline
	for s.Exited && len(untraced) > 1 && untraced[len(untraced)-1].Last < untraced[len(untraced)-2].Last {
		untraced = untraced[:len(untraced)-1] // the process was shutting down
	}
	c, handles := timelineCourse(untraced), s.growingHandles()
	r, found := c.findRise(s.usable)
	if found = found && s.goesOn(r, r.to.at); !found && handles != nil {
		// The handles show that it is steady, which the driver's few samples may not.
		r, found = c.riseSince(handles.growth.from)
	}
	if !found || r.amount() < leastBytes || r.span() < shortestSpan {
		return nil
	}
	before, after := levelAt(s.DriverTimeline, r.from.at), levelAt(s.DriverTimeline, r.to.at)
	if after < before+r.amount()/2 {
		return nil // the difference grew because our figure fell
	}
	finding := snapshot.Finding{Kind: snapshot.FindingUntracedGrowth}
	pace, driver := s.pace(float64(r.amount()), r.span(), byteCount), fmt.Sprintf("from %s to %s", byteCount(float64(before)), byteCount(float64(after)))
	if !s.Traced {
		finding.Summary = fmt.Sprintf("The driver's figure %s, %s, in a process that makes no traced call.", pace, driver)
		return []snapshot.Finding{finding}
	}
	finding.Summary = fmt.Sprintf("Memory that only the driver sees %s: its figure went %s, and the traced one from %s to %s.",
		pace, driver, s.size(levelAt(s.Timeline, r.from.at)), s.size(levelAt(s.Timeline, r.to.at)))
	if handles != nil {
		finding.Site = handles.site().ID
		finding.Summary += fmt.Sprintf(" %s %s from %s piled up meanwhile.", number(handles.growth.gain.Objects), handles.site().Type, handles.place())
	} else {
		finding.Summary += " Handles, compiled code or an allocator that is not traced may hold it."
	}
	return []snapshot.Finding{finding}
}

// growingHandles returns the heaviest growing handles that the program itself holds.
func (s *subject) growingHandles() *group {
	for _, g := range s.groups {
		if g.growth != nil && g.growth.gain.Bytes == 0 && g.released <= g.Objects/2 {
			return g
		}
	}
	return nil
}

func levelAt(timeline snapshot.Timeline, at time.Duration) (level uint64) {
	for _, point := range timeline {
		if point.Start <= at {
			level = point.Last
		}
	}
	return level
}

func list(shown []string, total int) string {
	text := strings.Join(shown, ", ")
	if total > len(shown) {
		text += fmt.Sprintf(" and %d more", total-len(shown))
	}
	return text
}
