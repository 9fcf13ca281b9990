package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/cuda"
	"github.com/gpumemtop/gpumemtop/internal/apis/hsa"
	"github.com/gpumemtop/gpumemtop/internal/apis/opencl"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/views/gate"
)

// gateFlags turn what a run did into its exit status.
type gateFlags struct {
	cmd     *cobra.Command
	options gate.Options
	gate    *gate.Gate
}

func addGateFlags(cmd *cobra.Command) *gateFlags {
	f := &gateFlags{cmd: cmd}
	cmd.Flags().StringSliceVar(&f.options.FailOn, "fail-on", nil, "exit with 10 if one of these `CONDITIONS` holds, or 11 if that cannot be told: leak, leak:TYPE, growth, peak:SIZE")
	cmd.Flags().DurationVar(&f.options.Warmup, "warmup", 0, "for leak and growth, ignore what is made in the first `TIME`, such as 30s")
	cmd.Flags().StringArrayVar(&f.options.Suppressions, "suppressions", nil, "`FILE` of call sites that --fail-on excuses (may be repeated)")
	return f
}

// prepare checks the flags before the command runs.
func (f *gateFlags) prepare() (err error) {
	if f.cmd.Flags().Changed("fail-on") && len(f.options.FailOn) == 0 {
		// An unset variable in a script must not open the gate.
		return usageError{errors.New("--fail-on is empty: give leak, leak:TYPE, growth or peak:SIZE")}
	}
	for _, api := range []*apis.API{opencl.API, hsa.API, cuda.API} {
		for _, objectType := range api.Types {
			f.options.Types = append(f.options.Types, objectType.Name)
		}
	}
	if f.gate, err = gate.New(f.options); err != nil {
		return usageError{err}
	}
	return nil
}

func (f *gateFlags) newMonitor() *monitor.Monitor { return monitor.New() }

func (f *gateFlags) judge(m *monitor.Monitor, out io.Writer) (status int) {
	return f.gate.Judge(m, out)
}
