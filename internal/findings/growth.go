package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// growth is what some sites gained over a span of time.
type growth struct {
	gain       snapshot.Level
	from, span time.Duration
	sites      []*snapshot.Site
	undone     bool // all was freed as the process ended
}

func (g *growth) plus(other *growth) *growth {
	if g == nil || other == nil {
		return cmp.Or(g, other)
	}
	return &growth{
		gain: snapshot.Level{Objects: g.gain.Objects + other.gain.Objects, Bytes: g.gain.Bytes + other.gain.Bytes},
		from: min(g.from, other.from), span: max(g.span, other.span), sites: slices.Concat(g.sites, other.sites), undone: g.undone && other.undone,
	}
}

func (s *subject) usable(at time.Duration) bool {
	return at >= s.view.Since && s.reliableSince(at)
}

func (s *subject) growthOf(site *snapshot.Site) *growth {
	const fewestObjects = 8
	trend := &site.Trend
	if trend.Last.Created < fewestObjects && !isRatchet(site) {
		return nil
	}
	final, undone := trend.Now, s.Exited && trend.Now.Objects < trend.Last.Floor.Objects/2
	if undone {
		final = trend.Last.Floor
	}
	objects := siteCourse(trend, final, func(l snapshot.Level) uint64 { return l.Objects })
	bytes := siteCourse(trend, final, func(l snapshot.Level) uint64 { return l.Bytes })
	objects.exact = true
	for _, c := range []course{objects, bytes} {
		r, found := c.findRise(s.usable)
		if !found || !s.lasts(site, r, c, undone) {
			continue
		}
		first := slices.Index(c.samples, r.from)
		gain := func(c2 course) uint64 { return c2.samples[c.last].floor - c2.samples[first].floor }
		span := r.span()
		if made := gain(objects); c.last == len(trend.Steps) && made > 1 {
			span += span / time.Duration(min(made-1, math.MaxInt32)) // the last creation counts, so its turn does too
		}
		return &growth{snapshot.Level{Objects: gain(objects), Bytes: gain(bytes)}, r.from.at, span, []*snapshot.Site{site}, undone}
	}
	return nil
}

// siteCourse ends with the latest creation. Where objects come and go, that one
// may be about to go, so it counts for no more than the floor before it.
func siteCourse(trend *snapshot.Trend, final snapshot.Level, figure func(snapshot.Level) uint64) course {
	samples := make([]sample, 0, len(trend.Steps)+1)
	for _, step := range trend.Steps {
		samples = append(samples, sample{step.At, step.Progress, figure(step.Floor), figure(step.Peak)})
	}
	if last := trend.Last; last.Floor.Objects == last.Created {
		samples = append(samples, sample{last.At, last.Progress, figure(last.Floor), figure(last.Peak)})
	}
	return newCourse(samples, figure(final))
}

// lasts tells a rise that went on to the end from a warm-up or a set-up.
func (s *subject) lasts(site *snapshot.Site, r rise, c course, undone bool) bool {
	const (
		burst        = 50 * time.Millisecond
		burstObjects = 20
		// Programs free at exit what they meant to keep. But Python frees what they
		// forgot too, and nobody means to pile up objects for long.
		undoneSpan, undonePythonSpan = 5 * time.Second, 100 * time.Millisecond
	)
	last, trend := r.to, &site.Trend
	if c.last == len(c.samples)-1 {
		last.at, last.progress = trend.Last.At, trend.Last.Progress
	}
	progress := r.to.progress - r.from.progress
	switch {
	case s.Progress-last.progress > max(progress/4, 3*progress/uint64(r.steps), 8):
		return false // the program has moved on
	case undone && r.span() < undoneSpan && (!site.Origin.Python || r.span() < undonePythonSpan):
		return false
	case r.span() < burst && progress < burstObjects && !isRatchet(site):
		return false
	case r.span() < time.Second && !s.read(site).cache && s.read(site).expected():
		return false // a runtime fills a pool of its own
	}
	return s.goesOn(r, last.at)
}

// goesOn reports whether a rise, last seen at some time, had not stopped by the end.
func (s *subject) goesOn(r rise, seen time.Duration) bool {
	if !s.Exited {
		// It may be setting up: wait a little before calling it growth.
		return r.span() >= 500*time.Millisecond && s.end()-seen <= r.pause()
	}
	// A program that was slow to start, as Python ones are, is slow to end too.
	startUp := r.from.at
	if born := s.Started.Sub(s.view.Start.Time); born > 0 && born < startUp {
		startUp -= born
	}
	shutdown := max(100*time.Millisecond, min(10*min(r.span(), time.Second), startUp/3, 3*time.Second))
	return s.end()-seen <= r.pause()+shutdown
}

func (s *subject) growth() (findings []snapshot.Finding) {
	// Handles that only their children keep are a symptom, which heldBy explains.
	growing, rest := foremost(s.groups, func(g *group) bool { return g.growth != nil && (g.Bytes > 0 || g.released <= g.Objects/2) })
	findings = s.libraryGrowth(slices.Concat(growing, rest))
	for _, g := range growing {
		findings = append(findings, snapshot.Finding{Kind: snapshot.FindingGrowth, Site: g.growth.sites[0].ID, Summary: s.describeGrowth(g)})
	}
	if len(rest) > 0 {
		findings[len(findings)-1].Summary += fmt.Sprintf(" %s too.", counted(uint64(len(rest)), "smaller site grows", "smaller sites grow"))
	}
	if !slices.ContainsFunc(s.groups, func(g *group) bool { return g.growth != nil && g.growth.gain.Bytes > 0 }) {
		findings = append(findings, s.overallGrowth()...)
	}
	return findings
}

func (s *subject) describeGrowth(g *group) string {
	site, gained := g.site(), g.growth
	var made, live, held uint64
	for _, site := range gained.sites {
		made, live, held = made+site.Trend.Last.Created, live+site.Trend.Now.Objects, held+site.Trend.Now.Bytes
	}
	what, pace := site.Type, s.pace(float64(gained.gain.Objects), gained.span, wholeNumber)
	if gained.gain.Bytes > 0 {
		what, pace = memoryName(site), s.pace(float64(gained.gain.Bytes), gained.span, byteCount)
	}
	text := fmt.Sprintf("%s %s at %s: ", what, pace, s.placeOfSome(g, gained.sites))
	switch {
	case gained.undone:
		text += fmt.Sprintf("%s were kept, and freed only as the process ended.", number(gained.gain.Objects))
	case held > 0:
		text += fmt.Sprintf("%s made, %s freed, %s held.", number(made), number(made-live), s.size(held))
	default:
		text += fmt.Sprintf("%s made, %s freed.", number(made), number(made-live))
	}
	if gained.gain.Bytes > 0 && isMemory(site) && !gained.undone {
		text += s.untilFull(site.Device, gained.gain.Bytes, gained.span)
	}
	if isPyTorchCache(site) {
		text += " A cache that never stops growing usually means that tensors are kept."
	}
	return text
}

// libraryGrowth adds up the libraries that grow from several lines.
func (s *subject) libraryGrowth(growing []*group) (findings []snapshot.Finding) {
	var libraries []string
	sums, lines := map[string]*growth{}, map[string]uint64{}
	for _, g := range growing {
		if g.library != "" && g.growth.gain.Bytes > 0 {
			sums[g.library] = sums[g.library].plus(g.growth)
			if lines[g.library]++; lines[g.library] == 2 {
				libraries = append(libraries, g.library)
			}
		}
	}
	for _, library := range libraries {
		sum := sums[library]
		findings = append(findings, snapshot.Finding{
			Kind: snapshot.FindingGrowth, Site: sum.sites[0].ID,
			Summary: fmt.Sprintf("Memory taken by %s %s, from %d places.%s", library, s.pace(float64(sum.gain.Bytes), sum.span, byteCount),
				lines[library], s.untilFull(sum.sites[0].Device, sum.gain.Bytes, sum.span)),
		})
	}
	return findings
}

// overallGrowth finds a leak that is spread over many sites, or that a site's
// earlier work hides. With less to go on, it waits longer.
func (s *subject) overallGrowth() []snapshot.Finding {
	const shortestSpan = 10 * time.Second
	r, found := timelineCourse(s.Timeline).findRise(s.usable)
	if !found || r.span() < shortestSpan || !s.goesOn(r, r.to.at) {
		return nil
	}
	summary := fmt.Sprintf("Memory %s, to %s, with no single site that grows steadily.", s.pace(float64(r.amount()), r.span(), byteCount), s.size(s.Memory.Outstanding))
	var latest *group
	for _, g := range s.groups {
		if isMemory(g.site()) && g.Bytes > 0 && (latest == nil || g.site().Usage.PeakAt > latest.site().Usage.PeakAt) {
			latest = g
		}
	}
	if latest != nil {
		summary += fmt.Sprintf(" The latest to rise is %s.%s", latest.place(), s.untilFull(latest.site().Device, r.amount(), r.span()))
	}
	return []snapshot.Finding{{Kind: snapshot.FindingGrowth, Summary: summary}}
}

func (s *subject) untilFull(key string, gain uint64, span time.Duration) string {
	known := s.device(key)
	if known == nil || span <= 0 {
		return ""
	}
	device, verb := *known, "is"
	if s.Exited {
		// The exit has given its share back.
		device.Memory.Outstanding += s.ByDevice[key].Outstanding
		verb = "would have been"
	}
	left := device.FullAtRate(float64(gain) / span.Minutes())
	if left == nil {
		return ""
	}
	return fmt.Sprintf(" At this rate %s %s full in about %s.", deviceName(known), verb, duration(*left))
}

// isRatchet reports whether a site keeps asking for more, and keeps what it had.
func isRatchet(site *snapshot.Site) bool {
	const fewestRecords = 4
	t := &site.Trend
	return t.Records >= fewestRecords && t.Records >= t.Last.Created/2 && t.Now.Objects > t.Records/2
}

func (s *subject) ratchets() (findings []snapshot.Finding) {
	for _, g := range s.groups {
		if g.growth == nil || !isRatchet(g.growth.sites[0]) {
			continue
		}
		site := g.growth.sites[0]
		t := &site.Trend
		findings = append(findings, snapshot.Finding{Kind: snapshot.FindingRatchet, Site: site.ID, Summary: fmt.Sprintf(
			"A pool ratchets up at %s: %s of %s blocks were larger than all before them, from %s to %s, and %s are kept.",
			g.place(), number(t.Records), number(t.Last.Created), byteCount(float64(t.FirstSize)), byteCount(float64(t.LargestSize)), number(t.Now.Objects))})
	}
	return findings
}
