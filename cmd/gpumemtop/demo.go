package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/tracer/launch"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/tui"
)

func init() {
	demo := &cobra.Command{
		Use:   "demo",
		Short: "Show the live screen over a few running workloads",
		Long: `Start a few OpenCL workloads, two of which leak, and show them on the live screen.
Together they hold less than 1 GiB, and they end with the screen. Without a GPU,
PoCL serves as the device. It needs no root.`,
		Example: "  gpumemtop demo",
		Args:    cobra.NoArgs,
	}
	trace, source := addTraceFlags(demo), addSourceFlag(demo)
	demo.RunE = action(func(cmd *cobra.Command, _ []string) error {
		options, err := trace.options(false)
		if err != nil {
			return err
		}
		workloads, err := generator.Find()
		if err != nil {
			return err
		}
		if _, err := workloads.Describe(generator.Target{}); err != nil {
			return err // there is no device
		}
		books := monitor.New()
		live, err := launch.TraceChildren(*source, options, books.Apply)
		if err != nil {
			return err
		}
		stop, err := workloads.StartDemo()
		if err != nil {
			return errors.Join(err, live.Close())
		}
		defer stop()
		screen := tui.Options{Source: books, Origin: "demo", Waiting: "The workloads are starting.", Sync: live.Sync, Deepen: live.Deepen}
		return errors.Join(tui.Run(cmd.Context(), screen), live.Close())
	})
	root.AddCommand(demo)
}
