package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/views/gate"
)

// gateFlags turn what a run did into its exit status.
type gateFlags struct {
	cmd     *cobra.Command
	options gate.Options
	gate    *gate.Gate
}

func addGateFlags(cmd *cobra.Command) *gateFlags {
	f, flags := &gateFlags{cmd: cmd}, cmd.Flags()
	flags.StringSliceVar(&f.options.FailOn, "fail-on", nil,
		"exit with 10 if one of these `CONDITIONS` holds, or 11 if that cannot be told: "+gate.Conditions)
	flags.Var((*units.Duration)(&f.options.Warmup), "warmup", "for leak and growth, ignore what is made in the first `TIME`, such as 30s")
	flags.StringArrayVar(&f.options.Suppressions, "suppressions", nil, "`FILE` of call sites that --fail-on excuses (may be repeated)")
	flags.StringSliceVar(&f.options.AcceptGap, "accept-gap", nil,
		"let --fail-on decide in spite of gaps of this `KIND`, such as unhooked_api")
	return f
}

// prepare checks the flags before anything is run or read.
func (f *gateFlags) prepare() (err error) {
	if f.cmd.Flags().Changed("fail-on") && len(f.options.FailOn) == 0 {
		// An unset variable in a script must not open the gate.
		return usageError{errors.New("--fail-on is empty: give " + gate.Conditions)}
	}
	for _, objectType := range registry.Table(false).Types {
		f.options.Types = append(f.options.Types, objectType.Name)
	}
	f.options.HasBase = f.cmd.Flags().Changed("base")
	if f.gate, err = gate.New(f.options); err != nil {
		return usageError{err}
	}
	return nil
}
