// Package findings draws conclusions from a snapshot, in plain words with their
// evidence. A conclusion never depends on earlier snapshots.
package findings

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// Explainer explains the snapshots of one trace, and is safe for concurrent use. The zero value is ready.
type Explainer struct {
	// Warmup is the start of the trace in which nothing counts as growth.
	Warmup time.Duration

	mutex sync.Mutex
	// These spare a screen from going through every frame at each refresh.
	readings map[readingKey]*reading
	freers   map[stackKey]freer
}

// Explain fills in a snapshot's origins, and for the processes whose sites it has,
// their lines, peaks and findings, each alone and all together.
func (e *Explainer) Explain(view *snapshot.Snapshot) {
	var subjects []*subject
	for i := range view.Processes {
		p := &view.Processes[i]
		for j := range p.Failures {
			p.Failures[j].Origin = origin.Frame(p.Failures[j].Stack)
		}
		if p.Detailed && p.Listed() {
			subjects = append(subjects, e.newSubject(view, p))
		}
	}
	nameLines(subjects)
	for _, s := range subjects {
		s.judgeLines()
	}
	for _, s := range subjects {
		alone := newInquiry(view, subjects, s)
		s.Peak = alone.annotated(s.atPeak())
		s.Findings = alone.findings(s.Peak)
	}
	switch len(subjects) {
	case 0:
	case 1:
		view.Peak, view.Findings = subjects[0].Peak, subjects[0].Findings
	default:
		all := newInquiry(view, subjects, subjects...)
		view.Peak = all.annotated(all.atJointPeak())
		view.Findings = all.findings(view.Peak)
	}
}

// inquiry judges some processes together.
type inquiry struct {
	view      *snapshot.Snapshot
	subjects  []*subject
	known     []*subject // these and their neighbours
	groups    []*group   // heaviest first
	certainty snapshot.Certainty
	peak      uint64
}

func newInquiry(view *snapshot.Snapshot, known []*subject, subjects ...*subject) *inquiry {
	q := &inquiry{view: view, known: known, subjects: subjects, groups: joinGroups(subjects)}
	for _, s := range subjects {
		q.certainty = max(q.certainty, s.Certainty)
	}
	return q
}

// standing is the first thing that ranks a finding. The bytes that it explains come next.
type standing uint8

const (
	fatal        standing = iota // a call failed for good
	cause                        // of a good part of the memory
	manyHandles                  // they outweigh the memory
	manyLeftover                 // a good part of the peak was never freed
	thePeak
	trickle // growth that is still small
	minor
	trifle // true, but nothing to act on
)

type ranked struct {
	snapshot.Finding
	standing standing
}

func (q *inquiry) findings(peak *snapshot.Breakdown) []snapshot.Finding {
	if peak != nil {
		q.peak = peak.Bytes
	}
	// Of findings that explain the same bytes, those that say more come first.
	all := slices.Concat(
		q.extraReleases(), q.collectedLate(), q.ratchets(), q.heldBy(), q.growth(peak), q.heldAtExit(),
		q.explainPeak(peak), q.closedPools(),
	)
	var ofProcesses []ranked
	for _, s := range q.subjects {
		own := slices.Concat(q.failures(s), q.orphaned(s), q.backlog(s), q.untracedGrowth(s), q.driverSteps(s), q.idleContexts(s))
		ofProcesses = append(ofProcesses, own...)
	}
	all = append(all, joinRanks(ofProcesses)...)
	slices.SortStableFunc(all, byRank)
	if len(all) > 0 && all[0].Kind == snapshot.FindingPeak {
		all[0].Summary = q.allClear(all) + all[0].Summary
	}
	findings := make([]snapshot.Finding, len(all))
	for i := range all {
		findings[i] = all[i].Finding
		findings[i].Minor, findings[i].Trifle = all[i].standing > thePeak, all[i].standing == trifle
	}
	return findings
}

func byRank(a, b ranked) int {
	return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(b.Bytes, a.Bytes))
}

// joinRanks keeps, of what several processes met at one line, the weightiest's findings.
func joinRanks(all []ranked) (kept []ranked) {
	type sort struct {
		kind, line string
		standing
	}
	first, others := map[sort]int{}, map[int]map[events.ProcessID]bool{}
	slices.SortStableFunc(all, byRank)
	for _, f := range all {
		key := sort{f.Kind, origin.Key(f.Line), f.standing}
		i, seen := first[key]
		switch {
		case !seen && key.line != "":
			first[key], others[len(kept)] = len(kept), map[events.ProcessID]bool{}
		case seen && kept[i].Process != f.Process:
			others[i][f.Process] = true
			continue
		}
		kept = append(kept, f)
	}
	for i, processes := range others {
		if len(processes) > 0 {
			kept[i].Summary += " The same goes for " + words.Count(len(processes), "other process") + "."
		}
	}
	return kept
}

// standingOf makes a cause of what is at least one part in so many of the peak.
func (q *inquiry) standingOf(bytes, parts uint64) standing {
	if bytes > 0 && bytes >= q.peak/parts {
		return cause
	}
	return minor
}

// newFinding starts a finding about a site, which may be nil.
func newFinding(kind string, s *subject, about *site, rank standing, bytes uint64) ranked {
	f := ranked{snapshot.Finding{Kind: kind}, rank}
	f.Bytes = bytes
	if about != nil {
		s, f.Site, f.Line = about.process, about.ID, about.LineFrame
	}
	if s != nil {
		f.Process = s.ID
	}
	return f
}
