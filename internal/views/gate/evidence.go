package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// examine lists the ways in which a condition surely holds, and those in which it may.
func (t *trial) examine(c condition) (proof, doubts []string) {
	switch c.kind {
	case peakAbove:
		return t.peak(c.bytes, "the limit of "+exactly(c.bytes), nil)
	case peakAboveBase:
		return t.peakAboveBase(c)
	case heldAbove:
		proof, doubts = t.held(c.bytes)
	case growth:
		proof, doubts = t.growth()
	default:
		proof, doubts = t.leaks(c)
	}
	if t.warmup > 0 && t.view.Now <= t.warmup && c.kind != heldAbove {
		doubts = append(doubts, fmt.Sprintf("the run ended within the warm-up of %s", t.warmup))
	}
	if t.view.ForgottenUntidy > 0 {
		doubts = append(doubts, words.Count(t.view.ForgottenUntidy, "exited process")+
			" that may have leaked had to be dropped, to bound memory")
	}
	return proof, doubts
}

func exactly(bytes uint64) string { return fmt.Sprintf("%s (%d bytes)", units.Bytes(bytes), bytes) }

// mayOverstate reports whether a gap could make a process seem to hold more than it does.
func mayOverstate(p *snapshot.Process) bool { return p.Certainty == snapshot.Doubtful }

// culprit is what one line holds of one type, in one test, in all processes.
type culprit struct {
	site      *snapshot.Site
	processes []*snapshot.Process
	snapshot.Level
}

type culprits struct {
	list  []*culprit
	byKey map[[3]string]*culprit
}

func (cs *culprits) add(p *snapshot.Process, site *snapshot.Site, level snapshot.Level) {
	key := [3]string{site.LineKey, site.Type, site.Test}
	if cs.byKey == nil {
		cs.byKey = map[[3]string]*culprit{}
	}
	c := cs.byKey[key]
	if c == nil {
		c = &culprit{site: site}
		cs.byKey[key], cs.list = c, append(cs.list, c)
	}
	if c.Objects, c.Bytes = c.Objects+level.Objects, c.Bytes+level.Bytes; !slices.Contains(c.processes, p) {
		c.processes = append(c.processes, p)
	}
}

// describe gives a line for each culprit, the largest first.
func (cs *culprits) describe(sentence func(*culprit) string) (lines []string) {
	slices.SortStableFunc(cs.list, func(a, b *culprit) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Objects, a.Objects))
	})
	for _, c := range cs.list {
		lines = append(lines, sentence(c))
	}
	return lines
}

func (c *culprit) who() string {
	if len(c.processes) > 1 {
		return words.Count(len(c.processes), "process") + ", such as " + name(c.processes[0]) + ","
	}
	return name(c.processes[0])
}

func (c *culprit) amount() string {
	if c.Bytes == 0 {
		return words.Objects(c.Objects, c.site.Type)
	}
	return units.Bytes(c.Bytes) + " in " + words.Objects(c.Objects, c.site.Type)
}

func (c *culprit) place() string {
	place := findings.Place(c.site)
	switch {
	case len(c.site.Stack.Frames) == 0:
		place += " (with no stack, most suppressions cannot match)"
	case c.site.Reserves != "":
		place += ", where a pool grew that any line may be using"
	}
	if c.site.Test != "" {
		place += ", in " + c.site.Test
	}
	return place
}

func (t *trial) leaks(c condition) (proof, doubts []string) {
	if t.late == nil {
		return nil, []string{"what the warm-up made cannot be left out here"}
	}
	var found culprits
	watched := c.kind == leakOfMemory
	for i := range t.late.Processes {
		p := &t.late.Processes[i]
		_, has := p.Handles[c.objectType]
		if watched = watched || has; !p.Exited || mayOverstate(p) {
			continue
		}
		for j := range p.Sites {
			site := &p.Sites[j]
			inside := site.Tier == snapshot.TierInside
			switch {
			case c.kind == leakOfMemory && (site.Usage.Outstanding == 0 || !snapshot.IsMemory(site.Kind) || inside):
			case c.kind == leakOfType && (site.Live == 0 || site.Type != c.objectType):
			case !t.excuses(p, site, !inside):
				found.add(p, site, snapshot.Level{Objects: site.Live, Bytes: site.Usage.Outstanding})
			}
		}
	}
	if !watched {
		doubts = append(doubts, c.objectType+" was not watched: its API was not used, or --deep was off")
	}
	return found.describe(func(c *culprit) string { return c.who() + " held " + c.amount() + " at exit, from " + c.place() }), doubts
}

// growth leaves the shipped rules aside: a cache may be kept, but not grow for ever.
func (t *trial) growth() (proof, doubts []string) {
	var sure, unsure culprits
	for i := range t.view.Processes {
		p := &t.view.Processes[i]
		for j := range p.Sites {
			switch site := &p.Sites[j]; {
			case !site.Grows && !site.MayGrow || t.excuses(p, site, false):
			case site.Grows:
				sure.add(p, site, site.Trend.Last.Floor)
			default:
				unsure.add(p, site, site.Trend.Last.Floor)
			}
		}
	}
	// A line's memory speaks for its handles.
	sized := map[string]bool{}
	for _, c := range sure.list {
		sized[c.site.LineKey] = sized[c.site.LineKey] || c.Bytes > 0
	}
	sure.list = slices.DeleteFunc(sure.list, func(c *culprit) bool { return c.Bytes == 0 && sized[c.site.LineKey] })
	sentence := func(c *culprit) string { return c.who() + " grew steadily, to " + c.amount() + ", at " + c.place() }
	return sure.describe(sentence), unsure.describe(func(c *culprit) string {
		if c.site.Reserves != "" {
			return sentence(c) + ": how much of that is in use cannot be seen"
		}
		return sentence(c) + ": who freed that in the end cannot be seen"
	})
}

// held judges what was in use, in each process, when its own work ended.
func (t *trial) held(limit uint64) (proof, doubts []string) {
	for i := range t.view.Processes {
		p := &t.view.Processes[i]
		if !p.Exited || mayOverstate(p) {
			continue
		}
		var found culprits
		var least, most uint64
		for j := range p.Sites {
			switch site := &p.Sites[j]; {
			case site.Tier != snapshot.TierCounted && site.Tier != snapshot.TierInside || site.KeptAtMost.Bytes == 0:
			case site.Reserves != "":
				if !p.Watches(site.Reserves) && !t.excuses(p, site, false) {
					most += site.KeptAtMost.Bytes
				}
			case !t.excuses(p, site, site.Pool == ""):
				if least, most = least+site.Kept.Bytes, most+site.KeptAtMost.Bytes; site.Kept.Bytes > 0 {
					found.add(p, site, site.Kept)
				}
			}
		}
		if least > limit {
			proof = append(proof, fmt.Sprintf("%s held %s when its work ended, above the limit of %s:", name(p), units.Bytes(least),
				units.Bytes(limit)))
			proof = append(proof, firstFew(found.describe(func(c *culprit) string {
				return "  " + c.amount() + " from " +
					c.place()
			}))...)
		} else if most > limit {
			doubts = append(doubts, fmt.Sprintf("%s held between %s and %s when its work ended: "+
				"the rest lay in a pool that cannot be seen into, "+
				"or was released without a stack", name(p), units.Bytes(least), units.Bytes(most)))
		}
	}
	return proof, doubts
}

func firstFew(lines []string) []string { return lines[:min(len(lines), 5)] }

func (t *trial) peakAboveBase(c condition) (proof, doubts []string) {
	base := t.base.Memory.Peak
	if gaps := t.unaccepted(t.base.Gaps); len(gaps) > 0 {
		return nil, []string{fmt.Sprintf("the base has a gap: %s To decide in spite of it, add --accept-gap %s.",
			words.Gap(gaps[0]), gaps[0].Kind)}
	}
	return t.peak(c.above(base), fmt.Sprintf("the limit of %s, from a base of %s", exactly(c.above(base)), units.Bytes(base)),
		t.base.Peak)
}

// peak judges all processes together. If one's figures may be too high, another
// can still be over the limit by itself.
func (t *trial) peak(limit uint64, limitText string, base *snapshot.Breakdown) (proof, doubts []string) {
	over := func(who string, peak uint64, held *snapshot.Breakdown) []string {
		return append([]string{fmt.Sprintf("%s peaked at %s, above %s:", who, exactly(peak), limitText)}, parts(held, base)...)
	}
	if t.view.Memory.Peak > limit && t.view.Certainty != snapshot.Doubtful {
		return over("memory", t.view.Memory.Peak, t.view.Peak), nil
	}
	for i := range t.view.Processes {
		if p := &t.view.Processes[i]; p.Memory.Peak > limit && !mayOverstate(p) {
			return over(name(p), p.Memory.Peak, p.Peak), nil
		}
	}
	if t.view.PeakBound > limit && t.view.Memory.Peak <= limit {
		doubts = append(doubts, fmt.Sprintf("the peak lies between %s and %s, and so does %s: "+
			"there was a backlog of buffers that were released "+
			"while queued commands could still use them", units.Bytes(t.view.Memory.Peak), units.Bytes(t.view.PeakBound), limitText))
	}
	return nil, doubts
}

// parts names the lines that held most at a peak or, with a base, that gained most.
func parts(held, base *snapshot.Breakdown) (lines []string) {
	if held == nil {
		return nil
	}
	before := map[string]uint64{}
	if base != nil {
		for _, line := range base.Lines {
			before[line.Key] = line.Bytes
		}
	}
	gain := func(l snapshot.Line) uint64 { return l.Bytes - min(l.Bytes, before[l.Key]) }
	for _, line := range slices.SortedStableFunc(slices.Values(held.Lines),
		func(a, b snapshot.Line) int { return cmp.Compare(gain(b), gain(a)) }) {
		if gain(line) == 0 {
			break
		}
		text := "  " + units.Bytes(line.Bytes)
		if base != nil {
			text += " (+" + units.Bytes(gain(line)) + ")"
		}
		if len(line.Sites) == 0 {
			lines = append(lines, text+" "+line.Label)
			continue
		}
		text += " from " + strings.TrimSuffix(findings.LinePlace(&line)+", "+line.Purpose, ", ")
		if line.Test != "" {
			text += ", in " + line.Test
		}
		lines = append(lines, text)
	}
	return firstFew(lines)
}
