package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
)

// timeFlag is --time-report.
type timeFlag struct{ wanted bool }

func addTimeFlag(cmd *cobra.Command) *timeFlag {
	f := &timeFlag{}
	cmd.Flags().BoolVar(&f.wanted, "time-report", false, phases.FlagUsage)
	return f
}

// measure runs work and then reports its phases on stderr. Without the flag the
// timer is nil, and does nothing.
func (f *timeFlag) measure(work func(*phases.Timer) error) error {
	return phases.Measure(f.wanted, os.Stderr, work)
}
