// Package pidflag is the value of -p, in every command that has it.
package pidflag

import (
	"errors"
	"strconv"
	"strings"
)

// Value is PIDs and names, with commas between.
type Value struct {
	PIDs  []int
	Names []string
}

// Type implements pflag.Value.
func (*Value) Type() string { return "processes" }

// String returns what Set reads.
func (v *Value) String() string {
	var items []string
	for _, pid := range v.PIDs {
		items = append(items, strconv.Itoa(pid))
	}
	return strings.Join(append(items, v.Names...), ",")
}

// Set adds a list.
func (v *Value) Set(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		switch pid, err := strconv.ParseInt(item, 10, 32); {
		case item == "":
			return errors.New("give a PID or a name")
		case errors.Is(err, strconv.ErrSyntax):
			v.Names = append(v.Names, item)
		case err != nil || pid <= 0:
			return errors.New("a PID is a number from 1 to 4194304")
		default:
			v.PIDs = append(v.PIDs, int(pid))
		}
	}
	return nil
}
