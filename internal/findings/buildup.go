package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
)

// buildUp is memory that a line took piece by piece and had to the end, short of a verdict
// of growth. A load looks like that, and so does a leak in a short run.
type buildUp struct {
	*growth
	fate fate
}

// fate is what followed a build-up.
type fate uint8

const (
	unclear        fate = iota // the run ended, or has not gone on yet
	levelledOff                // the program worked on for longer than the rise took
	freedByProgram             // in the end
)

// buildUpOf returns nil if a line had none.
func (s *subject) buildUpOf(g *group) *buildUp {
	if origin.ComesByLayer(g.site().Stack.Purpose) {
		return nil
	}
	var rises climb
	var sites []*site
	var lingering, lasting uint64
	for _, at := range g.sites {
		if own := risesOf(&at.Trend, at.lasting, objectsOf); len(own) > 0 && at.lasting.Objects > at.Trend.Last.Created/2 {
			rises, sites = append(rises, own...), append(sites, at)
			lingering, lasting = lingering+at.lingering.Objects, lasting+at.lasting.Objects
		}
	}
	if len(rises) == 0 {
		return nil
	}
	slices.SortStableFunc(rises, byProgress)
	found := &buildUp{growth: newGrowth(rises, sites...)}
	switch {
	case lingering < lasting/2:
		found.fate = freedByProgram
	case s.levelledOff(rises):
		found.fate = levelledOff
	}
	// What is made in one go is a set-up, unless that is all that the program did.
	if len(rises.occasions()) < fewestRises && (found.fate != unclear || found.gain.Objects < fewestObjects) {
		return nil
	}
	return found
}

// levelledOff asks for more than the work of saving each result: much more progress, or as much time too.
func (s *subject) levelledOff(c climb) bool {
	const muchMore = 8
	after := s.Progress - c.last().progress
	return after > muchMore*c.length() || after > c.length() && s.end()-c.last().at > c.span()
}

func (b *buildUp) plus(other *buildUp) *buildUp {
	if b == nil || other == nil {
		return cmp.Or(b, other)
	}
	return &buildUp{b.growth.plus(other.growth), min(b.fate, other.fate)}
}

// mainBuildUp returns the largest, and one that may be a leak before any other. It is nil if none matters.
func (q *inquiry) mainBuildUp() (most *buildUp) {
	for _, g := range q.groups {
		b := g.buildUp
		if b == nil || b.gain.Bytes < q.peak/100 || slices.ContainsFunc(g.sites, (*site).waitsForCollector) {
			continue
		}
		if most == nil || cmp.Or(cmp.Compare(min(most.fate, 1), min(b.fate, 1)), cmp.Compare(b.gain.Bytes, most.gain.Bytes)) > 0 {
			most = b
		}
	}
	return most
}

func (q *inquiry) describeBuildUp(b *buildUp) string {
	at := b.sites[0]
	text := fmt.Sprintf("Memory from %s rose by %s, in %s, ", at.LineLabel, q.size(b.gain.Bytes),
		words.Count(b.gain.Objects, "allocation"))
	switch b.fate {
	case freedByProgram:
		return text + "and was kept to the end, when the program freed it."
	case levelledOff:
		return text + "and then " + at.process.tense("has stayed level.", "stayed level to the end.")
	}
	return text + "and " + at.process.tense("is still held", "was kept to the end") + ": it may be a load or a leak."
}

// note is for the line's row.
func (b *buildUp) note() string {
	if b.fate != unclear {
		return ""
	}
	return "rose, and " + b.sites[0].process.tense("is still held", "stayed to the end")
}
