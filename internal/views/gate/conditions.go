package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
)

type conditionKind uint8

const (
	leakOfMemory conditionKind = iota
	leakOfType
	growth
	peakAbove
)

type condition struct {
	kind       conditionKind
	text       string // as it is reported
	objectType string
	bytes      uint64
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

func parseCondition(item string, types []string) (condition, error) {
	name, argument, hasArgument := strings.Cut(item, ":")
	name, argument = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(argument)
	switch {
	case name == "leak" && !hasArgument:
		return condition{kind: leakOfMemory, text: name}, nil
	case name == "growth" && !hasArgument:
		return condition{kind: growth, text: name}, nil
	case name == "leak":
		i := slices.IndexFunc(types, func(known string) bool { return strings.EqualFold(known, argument) })
		if i < 0 {
			return condition{}, fmt.Errorf("there is no type %q: use one of %s", argument, strings.Join(types, ", "))
		}
		return condition{kind: leakOfType, text: "leak:" + types[i], objectType: types[i]}, nil
	case name == "peak" && hasArgument:
		bytes, err := units.ParseBytes(argument)
		return condition{kind: peakAbove, text: "peak:" + argument, bytes: bytes}, err
	}
	return condition{}, fmt.Errorf("%q is not a condition: use leak, leak:TYPE, growth or peak:SIZE", item)
}
