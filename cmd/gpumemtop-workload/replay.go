package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/internal/workload/replay"
)

func replayCommand() *cobra.Command {
	var options generator.ReplayOptions
	cmd := &cobra.Command{Use: generator.ReplayCommand + " FILE", Short: "See gpumemtop replay --help", Args: cobra.ExactArgs(1)}
	options.AddFlags(cmd.Flags())
	asBook := addBookFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := options.Validate(); err != nil {
			return err
		}
		return failed(phases.Measure(options.TimeReport, os.Stderr, func(timer *phases.Timer) error {
			result, err := replay.Run(args[0], options, timer)
			switch {
			case err != nil:
				return err
			case *asBook:
				return generator.Answer(result.Replay)
			}
			return result.Write(os.Stdout)
		}))
	}
	return cmd
}

func standInCommand() *cobra.Command {
	var target generator.Target
	cmd := &cobra.Command{
		Use: generator.StandInCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return failed(replay.StandIn(target)) },
	}
	target.AddFlags(cmd.Flags())
	return cmd
}
