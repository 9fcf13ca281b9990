// Package text writes the report for people: one screen with the answer or, on request, everything.
package text

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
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
		return "No GPU call was seen: nothing that was watched loaded a GPU library that gpumemtop counts. If that is wrong, ask `gpumemtop doctor PID`."
	}
	var names []string
	for _, library := range r.Libraries {
		names = append(names, path.Base(library))
	}
	slices.Sort(names)
	return "No GPU allocation was seen in " + words.Clip(strings.Join(slices.Compact(names), ", "), 120) + ". If some is missing, ask `gpumemtop doctor PID`."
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

// breakdown writes at most so many rows. Where there are more lines, the last row sums them up.
func (r *report) breakdown(b *snapshot.Breakdown, certainty snapshot.Certainty, most int) {
	shown := slices.Clone(b.Lines)
	if len(shown) > most {
		bySize := slices.SortedStableFunc(slices.Values(b.Lines), func(a, b snapshot.Line) int { return cmp.Compare(b.Bytes, a.Bytes) })
		rest := snapshot.Line{Label: words.Count(len(bySize)-most+1, "smaller part")}
		hidden := map[string]bool{}
		for _, line := range bySize[most-1:] {
			rest.Bytes, hidden[line.Key] = rest.Bytes+line.Bytes, true
		}
		shown = append(slices.DeleteFunc(shown, func(line snapshot.Line) bool { return hidden[line.Key] }), rest)
	}
	r.parts(shown, b.Bytes, certainty)
}

// parts writes a row for each line. A note that has no room beside its quote goes beneath it.
func (r *report) parts(lines []snapshot.Line, whole uint64, certainty snapshot.Certainty) {
	const indent, longestLabel, gutter = 2, 36, 2
	var rows [][]string
	start := 0 // of the quotes
	for i := range lines {
		line := &lines[i]
		row := []string{words.Bytes(line.Bytes, certainty), words.Percent(line.Bytes, whole), ""}
		if len(line.Sites) > 0 {
			row[2] = words.Clip(line.Label, longestLabel)
		}
		rows = append(rows, row)
	}
	widths := widthsOf(rows)
	for _, width := range widths {
		start += width + gutter
	}
	room, quoteWidth := max(r.width()-indent-start, 20), 0
	quotes, notes := make([]string, len(lines)), make([]string, len(lines))
	for i := range lines {
		if len(lines[i].Sites) > 0 {
			quotes[i], notes[i] = words.Clip(quote(lines[i].Frame), room), words.Clip(r.note(&lines[i]), room)
		}
		if width := uniseg.StringWidth(quotes[i]); notes[i] != "" && width+gutter+uniseg.StringWidth(notes[i]) <= room {
			quoteWidth = max(quoteWidth, width+min(width, gutter))
		}
	}
	table := page{colour: r.colour}
	table.table(indent, []column{{true, strong}, right, {style: place}}, rows)
	for i, row := range table.lines {
		if len(lines[i].Sites) == 0 {
			r.lines = append(r.lines, row+"  "+r.paint(faint, words.Clip(lines[i].Label, room+longestLabel/2)))
			continue
		}
		row += spaces(widths[2]-uniseg.StringWidth(rows[i][2])+gutter) + quotes[i]
		width, note := uniseg.StringWidth(quotes[i]), r.paint(warn, notes[i])
		if notes[i] == "" || (width < quoteWidth || width == 0) && quoteWidth+uniseg.StringWidth(notes[i]) <= room {
			r.lines = append(r.lines, strings.TrimRight(row+spaces(quoteWidth-width)+note, " "))
		} else {
			r.lines = append(r.lines, strings.TrimRight(row, " "), spaces(indent+start)+note)
		}
	}
}

// quote is a frame's source line or, failing that, its function.
func quote(f events.Frame) string {
	if f.Text == "" && f.File != "" && f.Line > 0 && f.Module != origin.JITModule && origin.ShortName(f) != "" {
		return "in " + origin.ShortName(f)
	}
	return strings.TrimSpace(f.Text)
}

func (r *report) note(line *snapshot.Line) string {
	parts := []string{line.Purpose, line.Note}
	if line.Processes > 1 {
		parts = append(parts, "in "+words.Count(line.Processes, "process"))
	} else if len(r.processes) > 1 {
		owner := slices.IndexFunc(r.processes, func(p *snapshot.Process) bool { return p.ID == line.Sites[0].Process })
		parts = append(parts, "in "+words.Process(&r.processes[owner].Process))
	}
	if line.Test != "" && !strings.HasSuffix(line.Test, "::"+line.Frame.Function) {
		parts = append(parts, line.Test[strings.LastIndexByte(line.Test, ':')+1:])
	}
	if site := r.site(line.Sites[0]); site != nil && site.Suppressed {
		parts = append(parts, "suppressed")
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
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
		rows = append(rows, []string{strconv.Itoa(p.PID), held, peak, words.OptionalBytes(p.DriverBytes), words.Clip(cmp.Or(p.User, words.Unknown), 16), name})
	}
	if !slices.ContainsFunc(r.processes, func(p *snapshot.Process) bool { return p.DriverBytes != nil }) {
		for _, row := range rows {
			row[slices.Index(titles, "DRIVER")] = ""
		}
	}
	together := "together now, and at their joint peak"
	if more := len(r.processes) - most; more > 0 {
		together = fmt.Sprintf("these and %d more, %s", more, together)
	}
	rows = append(rows, []string{"", words.Bytes(r.Memory.Outstanding, r.LiveCertainty), words.Bytes(r.Memory.Peak, r.Certainty), "", "", together})
	r.table(2, []column{right, right, right, right, left, left}, rows)
}

func heldLabel(p *snapshot.Process) string {
	if p.Exited {
		return "held at exit"
	}
	return "held"
}
