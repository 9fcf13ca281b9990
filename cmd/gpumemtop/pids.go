package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/host/procs"
)

// processChoice is the value of -p: PIDs and names, with commas between.
type processChoice struct {
	pids  []int
	names []string
}

func (*processChoice) Type() string { return "processes" }

func (*processChoice) String() string { return "" }

func (c *processChoice) Set(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		item = strings.TrimSpace(item)
		switch pid, err := strconv.ParseInt(item, 10, 32); {
		case item == "":
			return errors.New("give a PID or a name")
		case errors.Is(err, strconv.ErrSyntax):
			c.names = append(c.names, item)
		case err != nil || pid <= 0:
			return errors.New("a PID is a number from 1 to 4194304")
		default:
			c.pids = append(c.pids, int(pid))
		}
	}
	return nil
}

// running returns the PIDs, with those of the processes that now go by the names.
func (c *processChoice) running() ([]int, error) {
	pids := slices.Clone(c.pids)
	for _, name := range c.names {
		found, err := procs.Find(name)
		if err != nil {
			return nil, fmt.Errorf("-p: %w", err)
		}
		pids = append(pids, found...)
	}
	slices.Sort(pids)
	return slices.Compact(pids), nil
}
