// Package compare finds what changed between two runs: by what each line held at
// the peak, and by call site. It matches by names, which unlike addresses and PIDs
// are the same from run to run.
package compare

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// Run is one side of a comparison.
type Run struct {
	*snapshot.Snapshot
	Scope snapshot.Scope
}

// Held includes what exited processes held at their exit.
func (r Run) Held() (bytes uint64) {
	for i := range r.Processes {
		bytes += r.Processes[i].Memory.Outstanding
	}
	return bytes
}

// Result lists what differs, the largest change first.
type Result struct {
	Base, Current                  Run
	Lines                          []Line
	Sites                          []Site
	UnchangedLines, UnchangedSites int
}

// Line is what one line held at the peak of each run. It is named as in the later run that has it.
type Line struct {
	Label, Purpose string
	Frame          events.Frame
	Base, Current  uint64
}

// Change is Current less Base.
func (l Line) Change() int64 { return int64(l.Current - l.Base) }

// Site is one call site in both runs, summed over their processes.
type Site struct {
	*snapshot.Site
	Base, Current Totals
}

// Change is Current less Base.
func (s Site) Change() Totals { return s.Current.plus(s.Base, -1) }

// Totals are the figures of a site that add up, or their change.
type Totals struct {
	OutstandingBytes int64 `json:"outstanding_bytes"`
	AllocatedBytes   int64 `json:"allocated_bytes"`
	Live             int64 `json:"live"`
	Created          int64 `json:"created"`
	AtPeakBytes      int64 `json:"at_peak_bytes"`
}

func (t Totals) plus(other Totals, sign int64) Totals {
	return Totals{
		t.OutstandingBytes + sign*other.OutstandingBytes, t.AllocatedBytes + sign*other.AllocatedBytes,
		t.Live + sign*other.Live, t.Created + sign*other.Created, t.AtPeakBytes + sign*other.AtPeakBytes,
	}
}

// Of compares two runs, whose snapshots have all sites.
func Of(base, current Run) *Result {
	r := &Result{Base: base, Current: current}
	r.compareLines()
	r.compareSites()
	return r
}

func magnitude(n int64) int64 { return max(n, -n) }

func fileOf(f *events.Frame) string { return path.Base(cmp.Or(f.File, f.Module)) }

func (r *Result) compareLines() {
	function := func(l Line) string {
		if l.Frame == (events.Frame{}) {
			return fmt.Sprintf("%q %q", l.Label, l.Purpose)
		}
		return fmt.Sprintf("%q %q %q", fileOf(&l.Frame), l.Frame.Function, l.Purpose)
	}
	// An edit moves lines, so a line's text tells more than its number.
	byText := func(l Line) string { return function(l) + cmp.Or(strings.TrimSpace(l.Frame.Text), l.Label) }
	byNumber := func(l Line) string { return function(l) + l.Label }
	match(linesOf(r.Base), linesOf(r.Current), []func(Line) string{byText, byNumber, function}, func(before, after *Line) {
		line := *cmp.Or(after, before)
		line.Base, line.Current = orZero(before).Current, orZero(after).Current
		if line.Change() != 0 {
			r.Lines = append(r.Lines, line)
		} else if line.Current > 0 {
			r.UnchangedLines++
		}
	})
	slices.SortStableFunc(r.Lines, func(a, b Line) int { return cmp.Compare(magnitude(b.Change()), magnitude(a.Change())) })
}

// linesOf has the lines that held nothing at the peak too, since a fix makes such. Their bytes are in Current.
func linesOf(run Run) (lines []Line) {
	type name struct{ key, purpose string }
	listed := map[name]bool{}
	for _, l := range orZero(run.Peak).Lines {
		listed[name{strings.TrimSuffix(l.Key, "|"+l.Purpose), l.Purpose}] = true
		lines = append(lines, Line{Label: l.Label, Purpose: l.Purpose, Frame: l.Frame, Current: l.Bytes})
	}
	for i := range run.Processes {
		for j := range run.Processes[i].Sites {
			s := &run.Processes[i].Sites[j]
			counts := s.Tier == snapshot.TierInside || s.Tier == snapshot.TierCounted && s.Reserves == ""
			if key := (name{s.LineKey, s.Stack.Purpose}); counts && !listed[key] {
				listed[key], lines = true, append(lines, Line{Label: s.LineLabel, Purpose: key.purpose, Frame: s.LineFrame})
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return inSourceOrder(a.Frame, b.Frame) })
	return lines
}

func inSourceOrder(a, b events.Frame) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Offset, b.Offset))
}

func (r *Result) compareSites() {
	keys := []func(Site) string{func(s Site) string { return siteKey(s.Site, true) },
		func(s Site) string { return siteKey(s.Site, false) }}
	match(sitesOf(r.Base), sitesOf(r.Current), keys, func(before, after *Site) {
		site := Site{cmp.Or(after, before).Site, orZero(before).Current, orZero(after).Current}
		if site.Base == site.Current {
			r.UnchangedSites++
		} else {
			r.Sites = append(r.Sites, site)
		}
	})
	slices.SortStableFunc(r.Sites, func(first, second Site) int {
		a, b := first.Change(), second.Change()
		return cmp.Or(
			cmp.Compare(max(magnitude(b.OutstandingBytes), magnitude(b.AtPeakBytes)),
				max(magnitude(a.OutstandingBytes), magnitude(a.AtPeakBytes))),
			cmp.Compare(magnitude(b.Live), magnitude(a.Live)),
			cmp.Compare(magnitude(b.AllocatedBytes), magnitude(a.AllocatedBytes)))
	})
}

// sitesOf sums one run's sites into Current, in the order of their lines.
func sitesOf(run Run) (sites []Site) {
	indexes := map[string]int{}
	for i := range run.Processes {
		for j := range run.Processes[i].Sites {
			s := &run.Processes[i].Sites[j]
			key := siteKey(s, true)
			if _, seen := indexes[key]; !seen {
				indexes[key], sites = len(sites), append(sites, Site{Site: s})
			}
			own := Totals{int64(s.Usage.Outstanding), int64(s.Usage.Allocated), int64(s.Live), int64(s.Created),
				int64(s.AtJointPeak.Bytes)}
			sites[indexes[key]].Current = sites[indexes[key]].Current.plus(own, 1)
		}
	}
	slices.SortStableFunc(sites, func(a, b Site) int { return slices.CompareFunc(a.Stack.Frames, b.Stack.Frames, inSourceOrder) })
	return sites
}

// siteKey leaves out directories, which differ between builds and in redacted files.
func siteKey(s *snapshot.Site, withLines bool) string {
	key := sha256.New()
	fmt.Fprintf(key, "%q %q %d", s.Type, s.Call, s.Kind)
	for i := range s.Stack.Frames {
		f := &s.Stack.Frames[i]
		fmt.Fprint(key, "\x00", f.Function, "\x00", fileOf(f), "\x00")
		if withLines {
			fmt.Fprint(key, cmp.Or(uint64(f.Line), f.Offset))
		}
	}
	return string(key.Sum(nil))
}

// match pairs items by each key in turn, in their order, and passes nil for the partner of
// one that is left over. Where the runs have different numbers of a key, any pairing would be a guess.
func match[T any](before, after []T, keys []func(T) string, pair func(before, after *T)) {
	for _, keyOf := range keys {
		olds, news := map[string][]int{}, map[string][]int{}
		var order []string
		for i, item := range before {
			key := keyOf(item)
			olds[key] = append(olds[key], i)
		}
		for i, item := range after {
			key := keyOf(item)
			if news[key] = append(news[key], i); len(news[key]) == 1 {
				order = append(order, key)
			}
		}
		pairedOld, pairedNew := map[int]bool{}, map[int]bool{}
		for _, key := range order {
			for n := 0; n < len(news[key]) && len(olds[key]) == len(news[key]); n++ {
				pair(&before[olds[key][n]], &after[news[key][n]])
				pairedOld[olds[key][n]], pairedNew[news[key][n]] = true, true
			}
		}
		before, after = without(before, pairedOld), without(after, pairedNew)
	}
	for i := range before {
		pair(&before[i], nil)
	}
	for i := range after {
		pair(nil, &after[i])
	}
}

func without[T any](items []T, gone map[int]bool) (left []T) {
	for i, item := range items {
		if !gone[i] {
			left = append(left, item)
		}
	}
	return left
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
