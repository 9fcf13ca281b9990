package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

// traceFlags are the flags of every command that traces.
type traceFlags struct {
	processChoice
	cmd      *cobra.Command
	noStacks bool
	deep     bool
	buffer   string
}

func addTraceFlags(cmd *cobra.Command) *traceFlags {
	f := &traceFlags{cmd: cmd}
	cmd.Flags().BoolVar(&f.noStacks, "no-stacks", false, "take no call stacks")
	cmd.Flags().BoolVar(&f.deep, "deep", false, "also trace hot calls: events, enqueues, signals, streams (on for a command and with -p)")
	cmd.Flags().StringVar(&f.buffer, "buffer", "", "`SIZE` of the kernel's event buffer, from 64K to 1G (default 8M)")
	return f
}

// withPIDs adds -p.
func (f *traceFlags) withPIDs() *traceFlags {
	f.cmd.Flags().VarP(&f.processChoice, "pid", "p", "only these processes, by `PID` or name, and their descendants")
	return f
}

// options returns what the flags ask for; launching says that a command is run.
func (f *traceFlags) options(launching bool) (tracer.Options, error) {
	pids, err := f.running()
	if err != nil {
		return tracer.Options{}, err
	}
	options := tracer.Options{PIDs: pids, Stacks: !f.noStacks, Deep: launching || len(pids) > 0}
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
