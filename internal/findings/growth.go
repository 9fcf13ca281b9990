package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

func (q *inquiry) growth(peak *snapshot.Breakdown) (findings []ranked) {
	growing, others := foremost(q.groups, func(g *group) bool { return g.growth != nil && !q.isSymptom(g) })
	var pools []string // of the closed ones, each is told once
	for _, g := range growing {
		if g.key.reserves != "" && slices.Contains(pools, g.key.reserves) {
			others++
			continue
		}
		pools = append(pools, g.key.reserves)
		at := g.growth.sites[0]
		f := newFinding(snapshot.FindingGrowth, nil, at, q.standingOfGrowth(g), g.growth.gain.Bytes)
		if f.Summary, f.Advice = q.describeGrowth(g), growthAdvice(g); len(findings) == 0 {
			f.Summary += g.growth.untilFull()
		}
		if hold := g.causingHold(); hold != nil {
			f.Line = hold.Origin
		}
		if _, held := score(g.keepers()); g.key.reserves == "" && at.isInUse() && heldByLine(peak, at) < held/2 {
			f.Held = q.annotated(q.atEnd()) // the peak came earlier, and says nothing of this
		}
		findings = append(findings, f)
	}
	if others > 0 {
		findings[len(findings)-1].Summary += fmt.Sprintf(" The same goes for %s.", words.Count(others, "smaller line"))
	}
	for _, s := range q.subjects {
		if s.spread != nil {
			findings = append(findings, q.spreadGrowth(s))
		}
	}
	return findings
}

// isSymptom is true of handles that only their children keep, which heldBy explains, and of
// those that come with a line's growing memory.
func (q *inquiry) isSymptom(g *group) bool {
	withMemory := func(other *group) bool {
		return other.key.line == g.key.line && other.growth != nil && other.growth.gain.Bytes > 0
	}
	return g.growth.gain.Bytes == 0 && g.Bytes == 0 && (g.released > g.Objects/2 || slices.ContainsFunc(q.groups, withMemory))
}

// heldByLine adds up the rows of a breakdown, which may be nil, that have a site's line.
func heldByLine(b *snapshot.Breakdown, at *site) (bytes uint64) {
	if b == nil {
		return 0
	}
	for _, line := range b.Lines {
		if strings.TrimSuffix(line.Key, "|"+line.Purpose) == at.LineKey {
			bytes += line.Bytes
		}
	}
	return bytes
}

// standingOfGrowth lets all but a trickle lead, since growth has no end.
func (q *inquiry) standingOfGrowth(g *group) standing {
	const plenty = 1 << 20
	switch bytes := g.growth.gain.Bytes; {
	case bytes >= plenty:
		return cause
	case bytes > 0:
		return min(q.standingOf(bytes, 100), trickle)
	case g.weight() >= q.peak && !slices.ContainsFunc(q.groups,
		func(g *group) bool { return g.growth != nil && g.growth.gain.Bytes > q.peak/2 }):
		return manyHandles
	}
	return trickle
}

func (g *growth) verb() string {
	if g.over {
		return "grew"
	}
	return "grows"
}

// pace gives a rate only for a span long enough to make one mean something.
func (g *growth) pace() string {
	verb, write := g.verb(), byteCount
	if g.gain.Bytes == 0 {
		write = wholeNumber
	}
	if g.span < 500*time.Millisecond {
		return verb + " steadily"
	}
	return verb + " " + rate(g.perSecond, write, g.perSecond >= 1<<20 || g.gain.Bytes == 0 && g.perSecond >= 100)
}

func rate(perSecond float64, write func(float64) string, fast bool) string {
	if fast {
		return write(perSecond) + "/s"
	}
	return write(60*perSecond) + "/min"
}

// keepers are the sites of a growing line that grow, or keep most of the many that they make:
// a JIT compiler gives one loop several.
func (g *group) keepers() []*site {
	return slices.DeleteFunc(slices.Clone(g.sites), func(at *site) bool {
		return !at.Grows && at.lingering.Objects < max(fewestRises, at.Trend.Last.Created/2)
	})
}

// score says how many objects some sites made, and how many of them the program freed as it worked.
func score(sites []*site) (text string, held uint64) {
	var made, kept uint64
	for _, at := range sites {
		made, kept, held = made+at.Trend.Last.Created, kept+at.lingering.Objects, held+at.lingering.Bytes
	}
	if made == kept {
		return words.Grouped(made) + " made, none freed", held
	}
	return words.Grouped(made) + " made, " + words.Grouped(made-kept) + " freed", held
}

// growthNote is for a row with some of a growing line's sites. The pace is that of them all.
func (g *group) growthNote(line *snapshot.Line) string {
	all := g.keepers()
	some := sitesIn(line, all)
	text, part := score(some)
	switch _, whole := score(all); {
	case len(some) == 0:
		return ""
	case part >= whole/10*9:
		return g.growth.pace() + ": " + text
	}
	return g.growth.verb() + ": " + text
}

func (q *inquiry) describeGrowth(g *group) string {
	gained := g.growth
	at, where := gained.sites[0], gained.sites[0].place()+q.among(gained.sites)
	score, held := score(g.keepers())
	switch {
	case g.key.reserves != "":
		return fmt.Sprintf("%s %s, to %s, so ever more of it is in use. It cannot be seen into: it took its new blocks at %s, "+
			"but any line that uses the pool may be keeping them.", poolName(g.key.reserves), gained.pace(), q.size(held), where)
	case gained.gain.Bytes == 0:
		if at.blame.Library == "" && at.LineLabel != at.Call {
			where += ", from " + cmp.Or(at.blame.Entry, at.Call)
		}
		return fmt.Sprintf("The number of %s %s at %s: %s.", at.Type, gained.pace(), where, score)
	}
	text := fmt.Sprintf("%s %s at %s: %s, %s held", memoryName(at), gained.pace(), where, score, q.size(held))
	if at.process.Exited {
		text += " to the end"
	}
	if hold := g.causingHold(); hold != nil {
		text += " by " + callAt(hold.Call, hold.Stack)
	}
	for _, other := range q.groups {
		if other.key.line == g.key.line && other.growth != nil && other.site().Role == events.RoleContext {
			text += ", along with " + q.holding(other.site(), other.growth.gain)
		}
	}
	return text + "."
}

func (q *inquiry) spreadGrowth(s *subject) ranked {
	g := s.spread
	latest := slices.MaxFunc(g.sites, func(a, b *site) int { return int(a.ID) - int(b.ID) })
	f := newFinding(snapshot.FindingGrowth, nil, latest, q.standingOf(g.gain.Bytes, 100), g.gain.Bytes)
	f.Summary = fmt.Sprintf("Memory %s%s, by %s in all, though no single line grows: one after another keeps what it made. "+
		"The latest is %s.%s",
		g.pace(), q.among(g.sites), q.size(g.gain.Bytes), latest.place(), g.untilFull())
	f.Advice = "Free each result that is no longer needed."
	return f
}
