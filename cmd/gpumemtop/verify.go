package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer/launch"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/internal/workload/verify"
)

func init() {
	var options verify.Options
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Observe the workloads, or a replay of FILE, and check every figure",
		Long: `Run the built-in workloads at the same time, trace them, and compare each figure with
the workload's own book. With a recording, observe its replay and compare that with the recording.
The exit status is 1 if a figure differs.`,
		Args: cobra.MaximumNArgs(1),
	}
	options.Target.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&options.Every, "all", false, "print every figure, not only the main ones and those that differ")
	cmd.Flags().StringSliceVar(&options.Only, "scenario", nil, "only the scenarios with these `NAME`s")
	cmd.Flags().Uint64Var(&options.Seed, "seed", 1, generator.SeedUsage)
	cmd.Flags().BoolVar(&options.Exhaust, "exhaust", false, generator.ExhaustUsage)
	cmd.Flags().VarP(&options.Value, "pid", "p", generator.PIDUsage)
	noStacks := cmd.Flags().Bool("no-stacks", false, "take no call stacks")
	timing, source := addTimeFlag(cmd), addSourceFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) (err error) {
		given := cmd.Flags().Changed
		if len(args) == 0 && given("pid") {
			return usageError{errors.New("-p chooses among the processes of a recording: name its FILE")}
		}
		if len(args) > 0 && (given("scenario") || given("seed") || given("exhaust")) {
			return usageError{errors.New("--scenario, --seed and --exhaust are for the workloads: leave out either them or FILE")}
		}
		if options.Generator, err = generator.Find(); err != nil {
			return err
		}
		options.Trace = func(sink stream.Sink) (verify.Tracer, error) {
			return launch.TraceChildren(*source, verify.TraceOptions(!*noStacks), sink)
		}
		return timing.measure(func(timer *phases.Timer) error {
			if options.Timer = timer; len(args) > 0 {
				return verify.Recording(args[0], options, os.Stdout)
			}
			err := verify.Scenarios(options, os.Stdout)
			if errors.As(err, new(generator.UnknownScenario)) {
				return usageError{err}
			}
			return err
		})
	})
	root.AddCommand(cmd)
}
