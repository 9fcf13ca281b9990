package findings

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

func (q *inquiry) growth(peak *snapshot.Breakdown) (findings []ranked) {
	// Handles that only their children keep are a symptom, which heldBy explains.
	growing, others := foremost(q.groups, func(g *group) bool { return g.growth != nil && (g.Bytes > 0 || g.released <= g.Objects/2) })
	var pools []string // of the closed ones, each is told once
	for _, g := range growing {
		if g.key.reserves != "" && slices.Contains(pools, g.key.reserves) {
			others++
			continue
		}
		pools = append(pools, g.key.reserves)
		at := g.growth.sites[0]
		f := newFinding(snapshot.FindingGrowth, nil, at, q.standingOfGrowth(g), g.growth.gain.Bytes)
		f.Summary, f.Advice = q.describeGrowth(g), growthAdvice(g)
		if hold := g.causingHold(); hold != nil {
			f.Line = hold.Origin
		}
		if _, held := g.score(); g.key.reserves == "" && heldAt(peak, at) < held/2 {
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

// heldAt returns what a site's line has of a breakdown, which may be nil.
func heldAt(b *snapshot.Breakdown, at *site) uint64 {
	if b != nil {
		for _, line := range b.Lines {
			if slices.Contains(line.Sites, at.ref()) {
				return line.Bytes
			}
		}
	}
	return 0
}

// standingOfGrowth lets all but a trickle lead, since growth has no end.
func (q *inquiry) standingOfGrowth(g *group) standing {
	const plenty = 1 << 20
	switch bytes := g.growth.gain.Bytes; {
	case bytes >= plenty:
		return cause
	case bytes > 0:
		return min(q.standingOf(bytes, 100), trickle)
	case g.weight() >= q.peak && !slices.ContainsFunc(q.groups, func(g *group) bool { return g.growth != nil && g.growth.gain.Bytes > q.peak/2 }):
		return manyHandles
	}
	return trickle
}

// pace gives a rate only for a span long enough to make one mean something.
func (g *growth) pace() string {
	verb, write := "grows", byteCount
	if g.over {
		verb = "grew"
	}
	if g.gain.Bytes == 0 {
		write = wholeNumber
	}
	if g.span < 500*time.Millisecond {
		return verb + " steadily"
	}
	return verb + " " + rate(g.perSecond, write, g.gain.Bytes > 0 && g.perSecond >= 1<<20)
}

func rate(perSecond float64, write func(float64) string, fast bool) string {
	if fast {
		return write(perSecond) + "/s"
	}
	return write(60*perSecond) + "/min"
}

// score says how many objects a growing line made, and how many of them the program freed as it worked.
// Its sites that keep most of what they make count too: a JIT compiler gives one loop several.
func (g *group) score() (text string, held uint64) {
	var made, kept uint64
	for _, at := range g.sites {
		if at.Grows || at.lingering.Objects > at.Trend.Last.Created/2 {
			made, kept, held = made+at.Trend.Last.Created, kept+at.lingering.Objects, held+at.lingering.Bytes
		}
	}
	if made == kept {
		return words.Grouped(made) + " made, none freed", held
	}
	return words.Grouped(made) + " made, " + words.Grouped(made-kept) + " freed", held
}

func (q *inquiry) describeGrowth(g *group) string {
	gained := g.growth
	at, where := gained.sites[0], gained.sites[0].place()+q.among(gained.sites)
	score, held := g.score()
	switch {
	case g.key.reserves != "":
		return fmt.Sprintf("%s %s, to %s, so ever more of it is in use. It cannot be seen into: it took its new blocks at %s, "+
			"but any line that uses the pool may be keeping them.%s", poolName(g.key.reserves), gained.pace(), q.size(held), where, gained.untilFull())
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
	return text + "." + gained.untilFull()
}

func growthAdvice(g *group) string {
	at := g.growth.sites[0]
	if hold := g.causingHold(); hold != nil {
		return holdAdvice(hold)
	}
	switch {
	case g.key.reserves != "":
		return closedPoolAdvice(g.key.reserves)
	case len(at.frames) == 0:
		return at.stackAdvice()
	case g.growth.gain.Bytes > 0 && g.growth.gain.Objects < fewestRises:
		return at.LineLabel + " replaces its result by a larger one each time. Bound what it adds to, or move the older part to the CPU."
	case at.Stack.Purpose == "activations":
		return "Something keeps a result of " + at.LineLabel + " from each step, and with it the whole graph. " +
			"Keep its .item() or .detach(), or compute it under torch.no_grad()."
	case at.Pool != "" && at.Origin.Python:
		return "Something keeps what " + at.LineLabel + " makes in each step. Keep a number, or move it to the CPU."
	case at.Origin.Python:
		return "Something keeps what " + at.LineLabel + " makes each time, such as a list, a cache, a stored exception or a reference cycle. Drop it, or bound it."
	}
	return "Release what " + at.LineLabel + " makes once it has been used."
}

func (q *inquiry) spreadGrowth(s *subject) ranked {
	g := s.spread
	latest := slices.MaxFunc(g.sites, func(a, b *site) int { return int(a.ID) - int(b.ID) })
	f := newFinding(snapshot.FindingGrowth, nil, latest, q.standingOf(g.gain.Bytes, 100), g.gain.Bytes)
	f.Summary = fmt.Sprintf("Memory %s%s, by %s in all, though no single line grows: one after another keeps what it made. The latest is %s.%s",
		g.pace(), q.among(g.sites), q.size(g.gain.Bytes), latest.place(), g.untilFull())
	f.Advice = "Free each result that is no longer needed."
	return f
}

// untilFull is empty unless the pace is steady.
func (g *growth) untilFull() string {
	at := g.sites[0]
	s := at.process
	known := s.device(at.Device)
	if known == nil || !g.steady || !at.isMemory() || s.ranOut() {
		return ""
	}
	device := *known
	if s.Exited {
		// The exit has given its share back.
		device.Memory.Outstanding += s.ByDevice[at.Device].Peak
	}
	if at.Tier == snapshot.TierInside {
		// The pool's free blocks are used up first.
		for _, pool := range s.Pools {
			if reserved := max(pool.Reserved, pool.ReservedAtPeak); pool.Name == at.Pool && pool.Device == at.Device && pool.InUse != nil {
				device.TotalBytes += min(device.TotalBytes, reserved-min(reserved, pool.InUse.Peak))
			}
		}
	}
	left := device.FullAtRate(60 * g.perSecond)
	if left == nil {
		return ""
	}
	return fmt.Sprintf(" At this rate %s %s full in about %s.", s.deviceName(at.Device), s.tense("is", "would have been"), words.Roughly(*left))
}
