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

func (q *inquiry) growth() (findings []ranked) {
	// Handles that only their children keep are a symptom, which heldBy explains.
	growing, others := foremost(q.groups, func(g *group) bool { return g.growth != nil && (g.Bytes > 0 || g.released <= g.Objects/2) })
	for _, g := range growing {
		at := g.growth.sites[0]
		f := newFinding(snapshot.FindingGrowth, nil, at, q.standingOfGrowth(g), g.growth.gain.Bytes)
		f.Summary, f.Advice = q.describeGrowth(g), growthAdvice(g)
		if hold := g.causingHold(); hold != nil {
			f.Line = hold.Origin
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

// standingOfGrowth lets all but a trickle lead, since growth has no end.
func (q *inquiry) standingOfGrowth(g *group) standing {
	const plenty = 16 << 20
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
	verb, write, gain := "grows", byteCount, float64(g.gain.Bytes)
	if g.over {
		verb = "grew"
	}
	if g.gain.Bytes == 0 {
		write, gain = wholeNumber, float64(g.gain.Objects)
	}
	if g.span < 500*time.Millisecond {
		return fmt.Sprintf("%s by %s", verb, write(gain))
	}
	return verb + " " + rate(g.perSecond, write, g.gain.Bytes > 0 && g.perSecond >= 1<<20)
}

func rate(perSecond float64, write func(float64) string, fast bool) string {
	if fast {
		return write(perSecond) + "/s"
	}
	return write(60*perSecond) + "/min"
}

// score says how many objects the sites made, and how many of them the program freed as it worked.
func (g *growth) score() (text string, held uint64) {
	var made, kept uint64
	for _, at := range g.sites {
		made, kept, held = made+at.Trend.Last.Created, kept+at.lingering.Objects, held+at.lingering.Bytes
	}
	if made == kept {
		return words.Grouped(made) + " made, none freed", held
	}
	return words.Grouped(made) + " made, " + words.Grouped(made-kept) + " freed", held
}

func (q *inquiry) describeGrowth(g *group) string {
	gained := g.growth
	at, where := gained.sites[0], gained.sites[0].place()+q.among(gained.sites)
	score, held := gained.score()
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
		return stackAdvice
	case at.Stack.Purpose == "activations":
		return "Something keeps a result of " + at.LineLabel + " from each step, and with it the whole graph. " +
			"Keep its .item() or .detach(), or compute it under torch.no_grad()."
	case at.Pool != "" && at.Origin.Python:
		return "Something keeps what " + at.LineLabel + " makes in each step. Keep a number, or move it to the CPU."
	case at.Origin.Python:
		return "Something keeps what " + at.LineLabel + " makes each time, such as a list, a cache or a stored exception. Drop it, or bound it."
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
	if known == nil || !g.steady || !at.isMemory() {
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
	return fmt.Sprintf(" At this rate %s %s full in about %s.", s.deviceName(at.Device), s.tense("is", "would have been"), roughly(*left))
}

// outgrown returns the site of a group that ratchets, and what its largest block made needless.
func (g *group) outgrown() (at *site, bytes uint64) {
	for _, candidate := range g.sites {
		t := &candidate.Trend
		if !candidate.isRatchet() || t.Last.At < candidate.process.view.Since {
			continue
		}
		// Layers of growing width are loaded in one go.
		if needless := t.Last.Floor.Bytes - min(t.LargestSize, t.Last.Floor.Bytes); needless > bytes && candidate.occasions() >= fewestRises {
			at, bytes = candidate, needless
		}
	}
	return at, bytes
}

func (s *site) occasions() int {
	return len(climb(risesOf(&s.Trend, s.Trend.Last.Floor, objectsOf)).occasions())
}

func (q *inquiry) ratchets() (findings []ranked) {
	groups, _ := foremost(q.groups, func(g *group) bool { at, _ := g.outgrown(); return at != nil })
	for _, g := range groups {
		at, needless := g.outgrown()
		t := &at.Trend
		f := newFinding(snapshot.FindingRatchet, nil, at, q.standingOf(needless, 10), needless)
		if g.growth != nil {
			f.Bytes = max(needless, g.growth.gain.Bytes)
		}
		f.Summary = fmt.Sprintf("A pool ratchets up at %s%s: it took %s ever larger blocks, from %s to %s, and kept those that it had outgrown. "+
			"It held %s where %s would do.", at.place(), q.among([]*site{at}), words.Grouped(t.Records+1),
			byteCount(float64(t.FirstSize)), byteCount(float64(t.LargestSize)), q.size(t.Last.Floor.Bytes), byteCount(float64(t.LargestSize)))
		f.Advice = "Free a block when a larger one replaces it, or ask for the largest size first."
		findings = append(findings, f)
	}
	return findings
}

// waitsForCollector reports whether most of a site's objects were freed by a garbage
// collector, and many were there at once.
func (s *site) waitsForCollector() bool {
	const fewest = 8
	return s.isMemory() && s.Reserves == "" && s.Trend.Last.Peak.Objects >= fewest && s.collected.Objects >= s.Trend.Last.Peak.Objects/2
}

func (q *inquiry) collectedLate() (findings []ranked) {
	groups, _ := foremost(q.groups, func(g *group) bool { return slices.ContainsFunc(g.sites, (*site).waitsForCollector) })
	for _, g := range groups {
		g = g.only((*site).waitsForCollector)
		var most snapshot.Level
		for _, at := range g.sites {
			most = plus(most, at.Trend.Last.Peak)
		}
		at := g.site()
		f := newFinding(snapshot.FindingCollectedLate, nil, at, q.standingOf(most.Bytes, 10), most.Bytes)
		f.Summary = fmt.Sprintf("Garbage from %s%s waits for the collector, which frees it in bursts: up to %s had piled up, of %s each. Nothing is lost for good.",
			at.place(), q.among(g.sites), q.holding(at, most), byteCount(float64(most.Bytes/most.Objects)))
		f.Advice = "Release each one when it has been used: the collector does not know how full the device is."
		if at.Origin.Python {
			f.Advice = "They sit in a reference cycle. Break it, with weakref or by clearing the attribute, or release each one when it has been used."
		}
		findings = append(findings, f)
	}
	return findings
}

// closedPools tells of the pools that cannot be seen into, unless their growth has been told.
func (q *inquiry) closedPools() (findings []ranked) {
	var pools []string
	for _, g := range q.groups {
		if pool := g.key.reserves; pool != "" && !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	for _, pool := range pools {
		var largest *site
		var bytes uint64
		grows, mayGrow := false, false
		for _, g := range q.groups {
			for _, at := range g.sites {
				if at.Reserves != pool {
					continue
				}
				bytes, grows, mayGrow = bytes+at.AtPeak.Bytes, grows || at.Grows, mayGrow || at.MayGrow
				if largest == nil || at.AtPeak.Bytes > largest.AtPeak.Bytes {
					largest = at
				}
			}
		}
		if grows || bytes == 0 {
			continue
		}
		f := newFinding(snapshot.FindingFrameworkCache, nil, largest, minor, bytes)
		f.Summary = fmt.Sprintf("%s had taken %s by the peak, and cannot be seen into. The lines that made it grow need not be those that use it, "+
			"and part of it may be free.", poolName(pool), q.size(bytes))
		if mayGrow {
			f.Summary += " It went on growing, which a leak would explain, and so would ever larger requests."
		}
		f.Advice = closedPoolAdvice(pool)
		findings = append(findings, f)
	}
	return findings
}

func closedPoolAdvice(pool string) string {
	if slices.Contains([]string{"pytorch", "xla", "cupy"}, pool) {
		return "To see the lines inside it, use --deep, or press d on the screen. For JAX and CuPy that needs root."
	}
	return "Run once without the pool, to see the line that keeps the memory."
}
