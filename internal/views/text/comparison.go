package text

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/compare"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

type comparison struct {
	*compare.Result
	page
	// doubt is that of a difference: a lower bound less another is none.
	doubt snapshot.Certainty
}

// WriteComparison says how the peak changed and which lines explain that, then what is left at the end.
func WriteComparison(w io.Writer, result *compare.Result, o Options) error {
	c := &comparison{Result: result, page: page{colour: o.Colour, columns: o.Width}}
	if c.Base.Certainty != snapshot.Exact || c.Current.Certainty != snapshot.Exact {
		c.doubt = snapshot.Doubtful
	}
	lines, sites := 8, 3
	if o.Verbose {
		lines, sites = math.MaxInt, math.MaxInt
	}
	c.headline()
	c.peakLines(lines)
	c.leftovers(sites, o.Verbose)
	c.gap()
	c.paragraph(0, faint, "", fmt.Sprintf("Held at the end: %s. Allocated in all: %s. %s changed, %s did not.",
		c.fromTo(c.Base.Held(), c.Current.Held()), c.fromTo(c.Base.Memory.Allocated, c.Current.Memory.Allocated),
		words.Count(len(c.Sites), "call site"), words.Grouped(uint64(c.UnchangedSites))))
	for _, notice := range c.notices() {
		c.paragraph(0, warn, "", notice)
	}
	return c.flush(w, 0)
}

func (c *comparison) fromTo(base, current uint64) string {
	return words.Bytes(base, c.Base.Certainty) + " → " + words.Bytes(current, c.Current.Certainty)
}

func (c *comparison) change(bytes int64) string {
	return words.Mark(c.doubt) + words.Signed(bytes, units.Bytes)
}

func (c *comparison) headline() {
	base, current := c.Base.Memory.Peak, c.Current.Memory.Peak
	if base == current {
		c.line(0, strong, "The peak is as in the base: "+words.Bytes(current, c.Current.Certainty)+".")
		return
	}
	verb, tone, by := "rose", alarm, current-base
	if current < base {
		verb, tone, by = "fell", good, base-current
	}
	text := fmt.Sprintf("The peak %s by %s", verb, words.Bytes(by, c.doubt))
	if base > 0 {
		text += " (" + words.Percent(by, base) + ")"
	}
	c.line(0, tone, text+" since the base: "+c.fromTo(base, current)+".")
}

func (c *comparison) peakLines(most int) {
	if len(c.Lines) == 0 {
		c.line(0, plain, "Each line held the same at the peak.")
		return
	}
	rows := [][]string{{"CHANGE", "BASE", "NOW", "AT THE PEAK"}}
	var rest int64
	for i, line := range c.Lines {
		if i >= most {
			rest += line.Change()
			continue
		}
		rows = append(rows, []string{
			c.change(line.Change()), words.Bytes(line.Base, c.Base.Certainty), words.Bytes(line.Current, c.Current.Certainty),
			words.Clip(line.Label, 48), words.Clip(strings.TrimSpace(line.Frame.Text), 44), line.Purpose,
		})
	}
	if len(c.Lines) > most {
		rows = append(rows, []string{c.change(rest), "", "", words.Count(len(c.Lines)-most, "more line")})
	}
	if first := c.Lines[0]; first.Frame != (events.Frame{}) {
		c.paragraph(0, plain, "", "The largest change is at "+words.Clip(origin.Describe(first.Frame), 160)+"."+c.moved())
	}
	c.gap()
	c.table(2, []column{{true, strong}, right, right, {false, place}, left, {false, faint}}, rows)
}

// moved explains why lines that were not touched are listed.
func (c *comparison) moved() string {
	atBoth := func(l compare.Line) bool { return l.Base > 0 && l.Current > 0 }
	if c.UnchangedLines > 0 || slices.ContainsFunc(c.Lines, atBoth) || c.Base.Memory.Peak == 0 || c.Current.Memory.Peak == 0 {
		return ""
	}
	return " The peak is now in another part of the program."
}

// leftovers lists the sites that end with more or less alive or, if verbose, all that changed.
func (c *comparison) leftovers(most int, verbose bool) {
	sites := slices.DeleteFunc(slices.Clone(c.Sites), func(s compare.Site) bool {
		return !verbose && (s.Change().OutstandingBytes == 0 && s.Change().Live == 0 || s.Reserves != "")
	})
	if len(sites) == 0 {
		return
	}
	c.gap()
	for _, site := range sites[:min(most, len(sites))] {
		c.paragraph(2, plain, "* ", c.summary(site))
		if verbose {
			r := report{Snapshot: c.Current.Snapshot, page: c.page}
			r.stack(site.Stack, site.Origin)
			c.page = r.page
		}
	}
	if len(sites) > most {
		c.line(2, faint, "-v has "+words.Count(len(sites)-most, "more call site")+".")
	}
}

func (c *comparison) summary(s compare.Site) string {
	var changes []string
	add := func(label string, base, current int64, write func(uint64) string) {
		if base != current {
			changes = append(changes, fmt.Sprintf("%s%s %s (%s → %s)",
				words.Mark(c.doubt), words.Signed(current-base, write), label, write(uint64(base)), write(uint64(current))))
		}
	}
	add("held at the end", s.Base.OutstandingBytes, s.Current.OutstandingBytes, units.Bytes)
	add("live", s.Base.Live, s.Current.Live, words.Grouped)
	if len(changes) == 0 {
		add("at the peak", s.Base.AtPeakBytes, s.Current.AtPeakBytes, units.Bytes)
		add("allocated", s.Base.AllocatedBytes, s.Current.AllocatedBytes, units.Bytes)
		add("made", s.Base.Created, s.Current.Created, words.Grouped)
	}
	text := strings.Join(changes, ", ") + ": " + s.Type + " from " + cmp.Or(s.LineLabel, s.Call)
	switch {
	case s.Base == compare.Totals{}:
		return text + ", a new site"
	case s.Current == compare.Totals{}:
		return text + ", a site that is gone"
	}
	return text
}

func (c *comparison) notices() (notices []string) {
	if c.Base.Scope.CutShort {
		notices = append(notices, "The base was cut short: what came after its last whole block is missing.")
	}
	if c.Current.Scope.CutShort {
		notices = append(notices, words.CutShort)
	}
	if c.Base.Start.Stacks != c.Current.Start.Stacks {
		notices = append(notices, "Only one of the runs has stacks, so their lines cannot be matched.")
	}
	for i, run := range []compare.Run{c.Base, c.Current} {
		if len(run.Gaps) > 0 {
			notices = append(notices, []string{"The base", "This run"}[i]+" is not exact: "+words.Gap(run.Gaps[0]))
		}
	}
	return notices
}
