package ledger

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// class says which accounts some storage counts in. With a fifth field, the compiler
// would no longer keep it in registers.
type class struct {
	kind   events.Kind
	api    apiIndex
	tier   snapshot.Tier
	traits events.Traits // Layered; and Pooled if it is in use in a pool, whether inside or counted
}

// classOf is the one place that gives storage its tier.
func classOf(kind events.Kind, api apiIndex, traits events.Traits, inside bool) class {
	layered := traits & events.Layered
	switch {
	case kind == events.KindNone || kind > events.KindHeap:
		return class{events.KindNone, api, snapshot.TierNone, layered}
	case inside:
		return class{kind, api, snapshot.TierInside, events.Pooled}
	case layered != 0:
		return class{kind, api, snapshot.TierBreakdown, layered}
	case snapshot.IsMemory(kind):
		return class{kind, api, snapshot.TierCounted, traits & events.Pooled}
	case kind == events.KindHeap:
		return class{kind, api, snapshot.TierHeap, 0}
	}
	return class{kind, api, snapshot.TierApart, 0}
}

func (c class) layered() bool  { return c.traits&events.Layered != 0 }
func (c class) pooled() bool   { return c.traits&events.Pooled != 0 }
func (c class) inMemory() bool { return c.tier == snapshot.TierCounted }
func (c class) inside() bool   { return c.tier == snapshot.TierInside }
func (c class) inKind() bool   { return !c.layered() && !c.inside() }

func (c class) inAPI() bool {
	return c.inMemory() || c.tier == snapshot.TierBreakdown && snapshot.IsMemory(c.kind)
}

// bits tell classes of one API apart, in a byte.
func (c class) bits() uint64 {
	return uint64(c.kind) | uint64(c.tier)<<3 | uint64(c.traits&events.Layered)<<6 | uint64(c.traits&events.Pooled)<<5
}

// journalled is false for what lies inside a pool, whose frees do not fail.
func (c class) journalled() bool { return c.kind != events.KindNone && !c.inside() }
