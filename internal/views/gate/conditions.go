package gate

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
)

// Conditions lists what --fail-on takes, for a person.
const Conditions = "leak, leak:TYPE, growth, held:SIZE, peak:SIZE or, with --base, peak:+10%"

type conditionKind uint8

const (
	leakOfMemory conditionKind = iota
	leakOfType
	growth
	heldAbove
	peakAbove
	peakAboveBase
)

type condition struct {
	kind       conditionKind
	text       string // as it is reported
	objectType string
	// bytes is the limit. Above a base, it and percent are what may be added.
	bytes   uint64
	percent float64
}

// parseConditions takes the names of all types, so that a misspelt one is an
// error and not a gate that always passes.
func parseConditions(items, types []string) (conditions []condition, err error) {
	for _, item := range items {
		c, err := parseCondition(strings.TrimSpace(item), types)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(conditions, c) {
			conditions = append(conditions, c)
		}
	}
	return conditions, nil
}

func parseCondition(item string, types []string) (c condition, err error) {
	name, argument, hasArgument := strings.Cut(item, ":")
	name, argument = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(argument)
	c.text = name + ":" + argument
	more, relative := strings.CutPrefix(argument, "+")
	switch {
	case name == "leak" && !hasArgument:
		return condition{kind: leakOfMemory, text: name}, nil
	case name == "growth" && !hasArgument:
		return condition{kind: growth, text: name}, nil
	case name == "leak":
		i := slices.IndexFunc(types, func(known string) bool { return strings.EqualFold(known, argument) })
		if i < 0 {
			return c, fmt.Errorf("there is no type %q: use one of %s", argument, strings.Join(types, ", "))
		}
		return condition{kind: leakOfType, text: "leak:" + types[i], objectType: types[i]}, nil
	case name == "held" && hasArgument:
		c.kind = heldAbove
		c.bytes, err = units.ParseBytes(argument)
	case name == "peak" && strings.HasSuffix(argument, "%"):
		c.kind = peakAboveBase
		c.percent, err = strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(more, "%")), 64)
		if err != nil || !relative || math.IsNaN(c.percent) || c.percent < 0 || c.percent > 1e6 {
			err = fmt.Errorf("%q is not a rise above the base: write it like peak:+10%%", item)
		}
	case name == "peak" && relative:
		c.kind = peakAboveBase
		c.bytes, err = units.ParseBytes(more)
	case name == "peak" && hasArgument:
		c.kind = peakAbove
		c.bytes, err = units.ParseBytes(argument)
	default:
		err = fmt.Errorf("%q is not a condition: use %s", item, Conditions)
	}
	return c, err
}

// above returns the limit that a condition sets above the peak of a base.
func (c condition) above(base uint64) uint64 {
	return base + c.bytes + uint64(min(float64(base)*c.percent/100, 1<<62))
}
