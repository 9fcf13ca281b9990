package report

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
)

// Comparison is the difference between two runs, by call site.
type Comparison struct {
	Schema  int          `json:"schema"`
	Base    Run          `json:"base"`
	Current Run          `json:"current"`
	Sites   []SiteChange `json:"sites"` // those that differ, the largest change first
	// UnchangedSites counts the sites with the same figures in both.
	UnchangedSites int `json:"unchanged_sites"`
}

// Run sums up one side of a Comparison.
type Run struct {
	CutShort  bool      `json:"cut_short"`
	Complete  bool      `json:"complete"`
	Certainty Certainty `json:"certainty"`
	Stacks    bool      `json:"stacks"`
	// HeldBytes includes what exited processes held at their exit.
	HeldBytes uint64 `json:"held_bytes"`
	Memory    Usage  `json:"memory"`
}

// SiteChange is one site in both runs, summed over their processes.
type SiteChange struct {
	Type    string     `json:"type"`
	Call    string     `json:"call"`
	Kind    string     `json:"kind"`
	Origin  *Frame     `json:"origin"`
	Base    SiteTotals `json:"base"`
	Current SiteTotals `json:"current"`
	Change  SiteTotals `json:"change"`
	CallStack
}

// SiteTotals are the figures of a site that add up, or their change.
type SiteTotals struct {
	OutstandingBytes int64 `json:"outstanding_bytes"`
	AllocatedBytes   int64 `json:"allocated_bytes"`
	Live             int64 `json:"live"`
	Created          int64 `json:"created"`
}

func (t *SiteTotals) add(other SiteTotals, sign int64) {
	t.OutstandingBytes += sign * other.OutstandingBytes
	t.AllocatedBytes += sign * other.AllocatedBytes
	t.Live += sign * other.Live
	t.Created += sign * other.Created
}

// Compare matches the sites of two runs by their names, which unlike addresses
// and PIDs are the same from run to run.
func Compare(base, current *Document) *Comparison {
	c := &Comparison{Schema: Schema, Base: runOf(base), Current: runOf(current), Sites: []SiteChange{}}
	before, after := siteTotals(base), siteTotals(current)
	// An edit moves lines, so what has no exact match is matched without them.
	for _, withLines := range []bool{true, false} {
		before, after = c.match(before, after, withLines)
	}
	for _, site := range before {
		c.add(site, site.Current, SiteTotals{})
	}
	for _, site := range after {
		c.add(site, SiteTotals{}, site.Current)
	}
	size := func(n int64) int64 { return max(n, -n) }
	slices.SortStableFunc(c.Sites, func(a, b SiteChange) int {
		return cmp.Or(
			cmp.Compare(size(b.Change.OutstandingBytes), size(a.Change.OutstandingBytes)),
			cmp.Compare(size(b.Change.Live), size(a.Change.Live)),
			cmp.Compare(size(b.Change.AllocatedBytes), size(a.Change.AllocatedBytes)))
	})
	return c
}

func runOf(d *Document) Run {
	run := Run{CutShort: d.CutShort, Complete: d.Complete, Certainty: d.Certainty, Stacks: d.Stacks, Memory: d.Memory}
	for i := range d.Processes {
		run.HeldBytes += orZero(d.Processes[i].Memory).OutstandingBytes
	}
	return run
}

// siteTotals sums one run's sites into Current, in the order of their lines.
func siteTotals(d *Document) []SiteChange {
	var sites []SiteChange
	index := map[string]int{}
	for i := range d.Processes {
		for _, s := range d.Processes[i].Sites {
			site := SiteChange{Type: s.Type, Call: s.Call, Kind: s.Kind, Origin: s.Origin, CallStack: s.CallStack}
			key := site.key(true)
			if _, seen := index[key]; !seen {
				index[key] = len(sites)
				sites = append(sites, site)
			}
			sites[index[key]].Current.add(SiteTotals{int64(s.Usage.OutstandingBytes), int64(s.Usage.AllocatedBytes), int64(s.Live), int64(s.Created)}, 1)
		}
	}
	slices.SortStableFunc(sites, func(a, b SiteChange) int {
		return slices.CompareFunc(a.Stack, b.Stack, func(a, b Frame) int {
			return cmp.Or(cmp.Compare(orZero(a.Line), orZero(b.Line)), cmp.Compare(orZero(a.Offset), orZero(b.Offset)))
		})
	})
	return sites
}

// key leaves out directories, which differ between builds and in redacted files.
func (s *SiteChange) key(withLines bool) string {
	var key strings.Builder
	fmt.Fprintf(&key, "%q %q %q", s.Type, s.Call, s.Kind)
	for _, f := range s.Stack {
		fmt.Fprintf(&key, " %q %q", orZero(f.Function), path.Base(cmp.Or(orZero(f.File), orZero(f.Module))))
		if withLines {
			fmt.Fprint(&key, cmp.Or(uint64(orZero(f.Line)), orZero(f.Offset)))
		}
	}
	return key.String()
}

// match pairs the sites that share a key, in order, and returns the others. Where
// the two runs have different numbers of such sites, any pairing would be a guess.
func (c *Comparison) match(before, after []SiteChange, withLines bool) (beforeLeft, afterLeft []SiteChange) {
	waiting, surplus := map[string][]SiteChange{}, map[string]int{}
	for _, site := range after {
		surplus[site.key(withLines)]++
	}
	for _, site := range before {
		surplus[site.key(withLines)]--
	}
	for _, site := range before {
		if key := site.key(withLines); surplus[key] == 0 {
			waiting[key] = append(waiting[key], site)
		} else {
			beforeLeft = append(beforeLeft, site)
		}
	}
	for _, site := range after {
		if key := site.key(withLines); surplus[key] == 0 {
			c.add(site, waiting[key][0].Current, site.Current)
			waiting[key] = waiting[key][1:]
		} else {
			afterLeft = append(afterLeft, site)
		}
	}
	return beforeLeft, afterLeft
}

func (c *Comparison) add(site SiteChange, base, current SiteTotals) {
	if base == current {
		c.UnchangedSites++
		return
	}
	site.Base, site.Current, site.Change = base, current, current
	site.Change.add(base, -1)
	c.Sites = append(c.Sites, site)
}

// WriteJSON writes the comparison as it is.
func (c *Comparison) WriteJSON(w io.Writer) error {
	if err := encode(w, c, ""); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

const shownChanges = 20

// WriteText writes the change in the totals, then the sites that explain it.
func (c *Comparison) WriteText(w io.Writer) error {
	t := &textReport{Document: &Document{Stacks: c.Base.Stacks && c.Current.Stacks}}
	t.line(0, fmt.Sprintf("gpumemtop: %s changed since the base, %s did not", counted(uint64(len(c.Sites)), "call site"), grouped(uint64(c.UnchangedSites))))
	for _, notice := range c.notices() {
		t.paragraph(0, "", notice)
	}
	doubt := Exact
	if !c.Base.Complete || !c.Current.Complete {
		doubt = Approximate
	}
	row := func(label string, base, current uint64) []string {
		return []string{label, c.Base.Certainty.bytes(base), c.Current.Certainty.bytes(current), doubt.mark() + signed(int64(current-base), units.Bytes)}
	}
	t.WriteByte('\n')
	t.table(2, "lrrr", [][]string{
		{"", "BASE", "NOW", "CHANGE"},
		row("held (at exit, if it exited)", c.Base.HeldBytes, c.Current.HeldBytes),
		row("peak", c.Base.Memory.PeakBytes, c.Current.Memory.PeakBytes),
		row("allocated", c.Base.Memory.AllocatedBytes, c.Current.Memory.AllocatedBytes),
	})
	if len(c.Sites) > 0 {
		t.heading(0, "CHANGES BY CALL SITE")
	}
	for _, site := range first(c.Sites, shownChanges) {
		t.paragraph(2, "* ", site.summary(doubt))
		t.stack(site.Origin, site.CallStack)
	}
	t.rest(2, len(c.Sites), shownChanges, "site")
	if doubt != Exact {
		t.heading(0, legend)
	}
	_, err := t.WriteTo(w)
	return err
}

func (c *Comparison) notices() []string {
	var notices []string
	if c.Base.CutShort {
		notices = append(notices, "The base was cut short: what came after its last whole block is missing.")
	}
	if c.Current.CutShort {
		notices = append(notices, CutShortNotice)
	}
	if c.Base.Stacks != c.Current.Stacks {
		notices = append(notices, "Only one of the recordings has stacks, so their sites cannot be matched.")
	}
	return notices
}

func (s *SiteChange) summary(doubt Certainty) string {
	var changes []string
	add := func(label string, change, base, current int64, write func(uint64) string) {
		if change != 0 {
			changes = append(changes, fmt.Sprintf("%s%s %s (%s → %s)", doubt.mark(), signed(change, write), label, write(uint64(base)), write(uint64(current))))
		}
	}
	add("held", s.Change.OutstandingBytes, s.Base.OutstandingBytes, s.Current.OutstandingBytes, units.Bytes)
	add("live", s.Change.Live, s.Base.Live, s.Current.Live, grouped)
	if len(changes) == 0 {
		add("allocated", s.Change.AllocatedBytes, s.Base.AllocatedBytes, s.Current.AllocatedBytes, units.Bytes)
		add("made", s.Change.Created, s.Base.Created, s.Current.Created, grouped)
	}
	text := strings.Join(changes, ", ") + ": " + s.Type + " of " + s.Call
	switch {
	case s.Base == SiteTotals{}:
		return text + ", a new site"
	case s.Current == SiteTotals{}:
		return text + ", a site that is gone"
	}
	return text
}
