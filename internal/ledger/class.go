package ledger

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// class says which accounts some storage counts in.
type class struct {
	kind    events.Kind
	api     apiIndex
	tier    snapshot.Tier
	layered bool
	pooled  bool // in use in a pool, whether inside it or counted
}

// classOf is the one place that gives storage its tier.
func classOf(kind events.Kind, api apiIndex, layered, inside, pooled bool) class {
	c := class{kind: kind, api: api, layered: layered}
	switch {
	case kind == events.KindNone || kind > events.KindHeap:
		c.kind = events.KindNone
	case inside:
		c.tier, c.pooled = snapshot.TierInside, true
	case layered:
		c.tier = snapshot.TierBreakdown
	case kind == events.KindHeap:
		c.tier = snapshot.TierHeap
	case snapshot.IsMemory(kind):
		c.tier, c.pooled = snapshot.TierCounted, pooled
	default:
		c.tier = snapshot.TierApart
	}
	return c
}

func (c class) inMemory() bool { return c.tier == snapshot.TierCounted }
func (c class) inside() bool   { return c.tier == snapshot.TierInside }
func (c class) inKind() bool   { return !c.layered && !c.inside() }

func (c class) inAPI() bool {
	return c.inMemory() || c.tier == snapshot.TierBreakdown && snapshot.IsMemory(c.kind)
}

// bits tell classes of one API apart, in a byte.
func (c class) bits() uint64 {
	bits := uint64(c.kind) | uint64(c.tier)<<3
	if c.layered {
		bits |= 1 << 6
	}
	if c.pooled {
		bits |= 1 << 7
	}
	return bits
}

// journalled is false for what lies inside a pool, whose frees do not fail.
func (c class) journalled() bool { return c.kind != events.KindNone && !c.inside() }
