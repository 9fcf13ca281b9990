package main

import (
	"fmt"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/pidflag"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

// traceFlags are the flags of every command that traces.
type traceFlags struct {
	chosen                         pidflag.Value
	cmd                            *cobra.Command
	noStacks                       bool
	deep                           bool
	buffer                         string
	excludedUsers, excludedCgroups []string
}

func addTraceFlags(cmd *cobra.Command) *traceFlags {
	f := &traceFlags{cmd: cmd}
	cmd.Flags().BoolVar(&f.noStacks, "no-stacks", false, "take no call stacks")
	cmd.Flags().BoolVar(&f.deep, "deep", false, "also trace tensors, events, enqueues and streams (on for a command and with -p)")
	cmd.Flags().StringVar(&f.buffer, "buffer", "", "`SIZE` of the kernel's event buffer, from 64K to 1G (default 8M)")
	flags := cmd.Flags()
	flags.StringSliceVar(&f.excludedUsers, "exclude-user", nil, "place no probes in the processes of this `USER`, by name or number")
	flags.StringArrayVar(&f.excludedCgroups, "exclude-cgroup", nil, "place no probes in this cgroup or below it, by its `PATH`")
	return f
}

// withPIDs adds -p.
func (f *traceFlags) withPIDs() *traceFlags {
	f.cmd.Flags().VarP(&f.chosen, "pid", "p", "only these processes, by `PID` or name, and their descendants")
	return f
}

// running returns the PIDs of -p, with those of the processes that now go by its names.
func (f *traceFlags) running() ([]int, error) {
	pids := slices.Clone(f.chosen.PIDs)
	for _, name := range f.chosen.Names {
		found, err := procs.Find(name)
		if err != nil {
			return nil, fmt.Errorf("-p: %w", err)
		}
		pids = append(pids, found...)
	}
	slices.Sort(pids)
	return slices.Compact(pids), nil
}

func (f *traceFlags) exclusions() (excluded source.Exclusions, err error) {
	for _, name := range f.excludedUsers {
		number := name
		if found, err := user.Lookup(name); err == nil {
			number = found.Uid
		}
		uid, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return excluded, usageError{fmt.Errorf("--exclude-user: there is no user %q: `getent passwd` lists them", name)}
		}
		excluded.UIDs = append(excluded.UIDs, uint32(uid))
	}
	for _, cgroup := range f.excludedCgroups {
		if !strings.HasPrefix(cgroup, "/") {
			return excluded, usageError{fmt.Errorf("--exclude-cgroup %q: give a path as /proc/PID/cgroup has it, such as /system.slice",
				cgroup)}
		}
		excluded.Cgroups = append(excluded.Cgroups, path.Clean("/"+strings.TrimPrefix(cgroup, "/sys/fs/cgroup")))
	}
	return excluded, nil
}

// options returns what the flags ask for; launching says that a command is run.
func (f *traceFlags) options(launching bool) (tracer.Options, error) {
	pids, err := f.running()
	if err != nil {
		return tracer.Options{}, err
	}
	options := tracer.Options{PIDs: pids, Stacks: !f.noStacks, Deep: launching || len(pids) > 0}
	if options.Exclude, err = f.exclusions(); err != nil {
		return options, err
	}
	if f.cmd.Flags().Changed("deep") {
		options.Deep = f.deep
	}
	if f.buffer != "" {
		size, err := units.ParseBytes(f.buffer)
		if err != nil {
			return options, usageError{fmt.Errorf("--buffer: %w", err)}
		}
		if size < 64<<10 || size > 1<<30 {
			return options, usageError{fmt.Errorf("--buffer %s: give a size from 64K to 1G", f.buffer)}
		}
		options.BufferBytes = size
	}
	return options, nil
}
