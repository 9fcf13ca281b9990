package findings

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
)

// growth is what some sites gained.
type growth struct {
	gain       snapshot.Level
	from, span time.Duration
	// perSecond is of bytes or, for handles, of objects. It can be projected if steady.
	perSecond float64
	steady    bool
	amidWork  bool
	over      bool    // the process has exited, or the rise has rested for long
	sites     []*site // largest gain first
}

func newGrowth(c climb, sites ...*site) *growth {
	g, of := &growth{gain: c.gain(), from: c.first().at, span: c.span(), amidWork: c.hasOtherWork(), sites: sites}, measure(objectsOf)
	if g.gain.Bytes > 0 {
		of = bytesOf
	}
	s := sites[0].process
	resting := !s.Exited && s.end()-c.last().at > max(3*c.longestPause(), time.Second)
	if g.over = s.Exited || resting; g.span > 0 {
		g.perSecond, g.steady = c.rate(of), c.steady(of) && !resting
	}
	return g
}

func (g *growth) plus(other *growth) *growth {
	if g == nil || other == nil {
		return cmp.Or(g, other)
	}
	if other.gain.Bytes > g.gain.Bytes {
		g, other = other, g
	}
	return &growth{
		gain: plus(g.gain, other.gain), from: min(g.from, other.from), span: max(g.span, other.span),
		perSecond: g.perSecond + other.perSecond, steady: g.steady, over: g.over && other.over,
		sites: slices.Concat(g.sites, other.sites),
	}
}

// judgeGrowth applies the rule of rise.go to each site, then to each line, and last to the whole process.
func (s *subject) judgeGrowth() {
	var undecided []*site
	growing, peak := false, s.peakInUse()
	for _, g := range s.groups {
		if g.site().isLoadedCode() {
			continue
		}
		var rest []*site
		for _, at := range g.sites {
			if found := s.growthUntilTheEnd(at, peak); found != nil {
				g.growth = g.growth.plus(found)
				continue
			}
			at.MayGrow = !s.view.Start.Stacks && s.growthOfSite(at, at.keptAtMost, peak) != nil
			if neverFreed(&at.Trend) {
				rest = append(rest, at)
			}
		}
		if len(rest) > 1 {
			g.growth = g.growth.plus(s.growthOfSites(rest, fewestRises))
		}
		if g.growth != nil && g.key.reserves != "" && !s.fillsPool(g.growth) {
			for _, at := range g.growth.sites {
				at.MayGrow = true
			}
			g.growth = nil
		}
		switch {
		case g.growth != nil:
			growing = growing || g.growth.gain.Bytes > 0
			g.growth.mark()
		case g.site().isMemory() && g.key.reserves == "":
			undecided, g.buildUp = append(undecided, rest...), s.buildUpOf(g)
		}
	}
	// A line that allocates once is a set-up, so it takes many of them.
	const fewestLines = 32
	if !growing && len(undecided) >= fewestLines {
		if s.spread = s.growthOfSites(undecided, fewestLines); s.spread != nil {
			s.spread.mark()
		}
	}
}

func (g *growth) mark() {
	for _, at := range g.sites {
		at.Grows = true
	}
}

// isLoadedCode is true of the kernels that a framework loads as new shapes come up.
func (s *site) isLoadedCode() bool {
	return (s.Type == "CUmodule" || s.Type == "CUlibrary") && s.expected()
}

// fillsPool reports whether a closed pool went on taking segments of a size that it
// already had, which it does only if those are in use. Work inside such a pool makes no
// progress that can be seen, so only the clock tells this from a load.
func (s *subject) fillsPool(g *growth) bool {
	alike := func(at *site) bool { return at.Trend.Records <= at.Created/8 }
	return slices.ContainsFunc(g.sites, alike) && s.end()-(g.from+g.span) <= g.span
}

func (s *subject) usableRises(at *site, final snapshot.Level, of measure) []rise {
	return slices.DeleteFunc(risesOf(&at.Trend, final, of), func(r rise) bool { return !s.usable(r.at) })
}

// growthUntilTheEnd does not let the destructors of main's variables pass for tidiness, after a loop that did other work too.
func (s *subject) growthUntilTheEnd(at *site, peak uint64) *growth {
	if at.scoped == at.lingering {
		return s.growthOfSite(at, at.lingering, peak)
	}
	found := s.growthOfSite(at, at.scoped, peak)
	if found == nil || !found.amidWork {
		return s.growthOfSite(at, at.lingering, peak)
	}
	at.lingering = at.scoped
	return found
}

func (s *subject) growthOfSite(at *site, final snapshot.Level, peak uint64) *growth {
	last := &at.Trend.Last
	if last.Created < fewestObjects && !at.isRatchet() {
		return nil
	}
	for i, of := range []measure{objectsOf, bytesOf} {
		c := course{of, of(last.Peak), last.Progress, s.Progress, fewestRises}.growthIn(s.usableRises(at, final, of))
		// As many objects as before, only larger, are what longer batches make too.
		if c != nil && (i == 0 || c.gain().Bytes >= peak/4) && s.counts(c, at) {
			return newGrowth(c, at)
		}
	}
	return nil
}

// growthOfSites judges sites that each kept all that they made, as one.
func (s *subject) growthOfSites(sites []*site, occasions int) *growth {
	rises, sites := s.risesOfSites(sites)
	total := climb(rises).gain().Objects
	if total < fewestObjects {
		return nil
	}
	c := course{objectsOf, total, climb(rises).last().progress, s.Progress, occasions}.growthIn(rises)
	if c == nil || !s.counts(c, sites[0]) {
		return nil
	}
	return newGrowth(c, slices.DeleteFunc(sites, func(at *site) bool { return at.Trend.Last.Progress < c.first().progress })...)
}

// risesOfSites also returns the sites that rose.
func (s *subject) risesOfSites(sites []*site) (all []rise, risen []*site) {
	for _, at := range sites {
		rises := s.usableRises(at, at.lingering, objectsOf)
		for _, r := range rises {
			r.peakBefore = 0
			all = append(all, r)
		}
		if len(rises) > 0 {
			risen = append(risen, at)
		}
	}
	slices.SortStableFunc(all, byProgress)
	return all, risen
}

// counts sets aside the rises that follow the rule, and are known to be something else.
func (s *subject) counts(c climb, at *site) bool {
	const glimpse, layers, handles = 500 * time.Millisecond, 256, 128
	switch {
	case !s.Exited && c.span() < glimpse:
		return false // too early to tell
	case !s.Exited && c.last().turnover == c.first().turnover && max(s.end()-c.last().at, 2*c.longestPause()) > c.span():
		return false // a server that has loaded its data, and waits
	case at.returned.Objects > at.lingering.Objects/2 && !c.hasOtherWork():
		return false // a function that only loads, and lets go as it returns
	case at.Kind == events.KindNone && c.gain().Objects < handles && c.last().turnover-c.first().turnover < c.gain().Objects/2:
		return !at.expected() && s.Progress == at.Trend.Last.Progress // else a set of streams or events, made for what follows
	case origin.ComesByLayer(at.Stack.Purpose):
		// A model is built layer by layer, and so is each pass through it.
		return c.gain().Objects >= layers || s.wentRound(c, at)
	}
	return c.span() >= time.Second || at.Kind != events.KindNone || !at.expected() // else a runtime fills a pool of its own
}

// wentRound reports whether memory for another purpose was made again and again during a climb.
func (s *subject) wentRound(c climb, at *site) bool {
	return slices.ContainsFunc(s.sites, func(other *site) bool {
		if !other.isMemory() || other.Reserves != "" || other.Stack.Purpose == at.Stack.Purpose || other.LineKey == at.LineKey {
			return false
		}
		within := 0
		for _, step := range other.Trend.Steps {
			if step.Progress >= c.first().progress && step.Progress <= c.last().progress {
				within++
			}
		}
		return within >= fewestRises
	})
}
