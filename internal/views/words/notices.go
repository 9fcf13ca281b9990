package words

import (
	"fmt"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// CutShort marks every view of a recording that has no proper end.
const CutShort = "The recording was cut short: what came after its last whole block is missing."

// Notices say how a report as a whole must be read.
func Notices(s *snapshot.Snapshot, scope snapshot.Scope) []string {
	var notices []string
	if scope.CutShort {
		notices = append(notices, CutShort)
	}
	if scope.Begin > 0 {
		notices = append(notices, "The recording starts "+Duration(scope.Begin)+
			" into the trace, with the books as they stood. Times count from there.")
	}
	switch to := Duration(s.Now - scope.Begin); {
	case scope.AtPeak:
		notices = append(notices, "This is who held what at the peak, "+to+" into the recording.")
	case scope.Partial && scope.From == 0:
		notices = append(notices, "This is how things stood "+to+" into the recording.")
	case scope.Partial:
		notices = append(notices,
			fmt.Sprintf("This is what the span from %s to %s left behind. Older objects count in no traced figure.",
				Duration(scope.From), to))
	}
	if s.LostEvents > 0 {
		notices = append(notices, "Lost: "+Count(s.LostEvents, "event")+", so figures marked ~ may be too high or too low.")
	}
	if s.Forgotten > 0 {
		notices = append(notices, "Counted in the totals but no longer listed: "+Count(s.Forgotten, "exited process")+".")
	}
	return notices
}

// Extent says what a report covers: "91 calls in 1m, from 2026-12-25T11:00:00Z on node7".
func Extent(s *snapshot.Snapshot, scope snapshot.Scope) string {
	skipped := scope.Begin + scope.From
	text := Count(s.Calls, "call") + " in " + Duration(s.Now-skipped) + ", from " +
		s.Start.Time.UTC().Add(skipped).Format(time.RFC3339)
	if s.Start.Host != "" {
		text += " on " + Clip(s.Start.Host, 64)
	}
	return text
}
