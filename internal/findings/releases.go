package findings

import (
	"cmp"
	"fmt"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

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
		units.Bytes(s.Backlog.PeakBound), s.size(s.Memory.Peak), q.holding(at, lines.Lines[0].Level), at.place(),
		q.among([]*site{at}))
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
			f.Summary = fmt.Sprintf("Released once too often: %s gave up %s to %s from %s%s that had none left, "+
				"and that only its children kept alive.",
				callAt(extra.Call, extra.Stack), words.Count(extra.Count, "reference"), at.Type, at.place(), q.among([]*site{at}))
			f.Line = cmp.Or(extra.Origin, f.Line)
			f.Advice = "Remove that release: the runtime may free the object while it is in use."
			findings = append(findings, f)
		}
	}
	return findings
}
