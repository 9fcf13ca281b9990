// Package text writes the report for people: one screen with the answer or, on request, everything.
package text

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// Options say how a report looks.
type Options struct {
	Verbose bool // every process, site and stack
	Colour  bool
	Width   int // of the terminal, or 0
}

// report is an explained snapshot on its way to a page.
type report struct {
	*snapshot.Snapshot
	page
	scope      snapshot.Scope
	processes  []*snapshot.Process // those with most memory first
	sitesByRef map[snapshot.SiteRef]*snapshot.Site
}

// Write needs a snapshot with all sites.
func Write(w io.Writer, s *snapshot.Snapshot, scope snapshot.Scope, options Options) error {
	r := &report{Snapshot: s, scope: scope, page: page{colour: options.Colour, columns: options.Width}}
	for i := range s.Processes {
		if s.Processes[i].Listed() {
			r.processes = append(r.processes, &s.Processes[i])
		}
	}
	slices.SortStableFunc(r.processes, func(a, b *snapshot.Process) int { return cmp.Compare(weight(b), weight(a)) })
	if options.Verbose {
		return r.everything(w)
	}
	r.oneScreen()
	return r.flush(w, 0)
}

// weight is what a process holds or, once it has exited, had held.
func weight(p *snapshot.Process) uint64 {
	bytes := p.Memory.Outstanding
	if p.Exited {
		bytes = p.Memory.Peak
	}
	if p.DriverBytes != nil {
		bytes = max(bytes, *p.DriverBytes)
	}
	return bytes
}

// moment writes a time as --from and --to take it.
func (r *report) moment(at time.Duration) string { return words.Duration(at - r.scope.Begin) }

// silence explains a report that has no traced process; it is empty otherwise.
func (r *report) silence() string {
	onGPU := func(site snapshot.Site) bool { return site.Tier != snapshot.TierHeap }
	switch {
	case slices.ContainsFunc(r.processes, func(p *snapshot.Process) bool {
		return len(p.ByAPI)+len(p.Failures)+len(p.Pools) > 0 || slices.ContainsFunc(p.Sites, onGPU)
	}):
		return ""
	case len(r.Libraries) == 0:
		return "No GPU call was seen: nothing that was watched loaded a GPU library that gpumemtop counts. If that is wrong, " +
			"ask `gpumemtop doctor PID`."
	}
	return "No GPU allocation was seen. If some is missing, ask `gpumemtop doctor PID`."
}

// site returns nil for one that is not known.
func (r *report) site(ref snapshot.SiteRef) *snapshot.Site {
	if r.sitesByRef == nil {
		r.sitesByRef = map[snapshot.SiteRef]*snapshot.Site{}
		for _, p := range r.processes {
			for i := range p.Sites {
				r.sitesByRef[snapshot.SiteRef{Process: p.ID, Site: p.Sites[i].ID}] = &p.Sites[i]
			}
		}
	}
	return r.sitesByRef[ref]
}

func (r *report) siteOf(f *snapshot.Finding) *snapshot.Site {
	return r.site(snapshot.SiteRef{Process: f.Process, Site: f.Site})
}

// isSuppressed reports whether the gate excused what a finding tells of. It excuses no peak and no failure.
func (r *report) isSuppressed(f *snapshot.Finding) bool {
	site := r.siteOf(f)
	return site != nil && site.Suppressed && f.Kind != snapshot.FindingPeak && f.Kind != snapshot.FindingOutOfMemory
}

func (r *report) summary(f *snapshot.Finding) string {
	if r.isSuppressed(f) {
		return f.Summary + " (suppressed)"
	}
	return f.Summary
}

// overview lists at most so many processes.
func (r *report) overview(most int) {
	titles := []string{"PID", "HELD", "PEAK", "DRIVER", "USER", "NAME"}
	rows := [][]string{slices.Clone(titles)}
	for _, p := range r.processes[:min(most, len(r.processes))] {
		held, peak, name := words.Unknown, words.Unknown, words.ProcessName(&p.Process)
		if p.Traced {
			held, peak = words.Bytes(p.Memory.Outstanding, p.Certainty), words.Bytes(p.Memory.Peak, p.Certainty)
		}
		if p.Exited && p.Memory.Outstanding > 0 {
			name += " (exited while holding this)"
		} else if p.Exited {
			name += " (exited)"
		}
		rows = append(rows, []string{strconv.Itoa(p.PID), held, peak, words.OptionalBytes(p.DriverBytes),
			words.Clip(cmp.Or(p.User, words.Unknown), 16), name})
	}
	if !slices.ContainsFunc(r.processes, func(p *snapshot.Process) bool { return p.DriverBytes != nil }) {
		for _, row := range rows {
			row[slices.Index(titles, "DRIVER")] = ""
		}
	}
	held, together := words.Bytes(r.Memory.Outstanding, r.LiveCertainty), "together now, and at their joint peak"
	if !slices.ContainsFunc(r.processes, func(p *snapshot.Process) bool { return !p.Exited }) {
		held, together = "", "at their joint peak"
	}
	if more := len(r.processes) - most; more > 0 {
		together = fmt.Sprintf("these and %d more, %s", more, together)
	}
	rows = append(rows, []string{"", held, words.Bytes(r.Memory.Peak, r.Certainty), "", "", together})
	r.table(2, []column{right, right, right, right, left, left}, rows)
}

func heldLabel(p *snapshot.Process) string {
	if p.Exited {
		return "held at exit"
	}
	return "held"
}
