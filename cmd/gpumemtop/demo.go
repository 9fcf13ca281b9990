package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
	"github.com/gpumemtop/gpumemtop/tui"
)

func init() {
	demo := &cobra.Command{
		Use:   "demo",
		Short: "Show the live screen over a few running workloads",
		Long: `Start a few OpenCL workloads, two of which leak, and show them on the live screen.
Together they hold less than 1 GiB, and they end with the screen. Without a GPU,
PoCL serves as the device. Tracing needs root; the workloads run as you.`,
		Example: "  sudo gpumemtop demo",
		Args:    cobra.NoArgs,
	}
	trace := addTraceFlags(demo)
	demo.RunE = action(func(cmd *cobra.Command, _ []string) error {
		options, err := trace.options(false)
		if err != nil {
			return err
		}
		options.PIDs = []int{os.Getpid()}
		books := monitor.New()
		live, err := tracer.Start(options, books.Apply)
		if err != nil {
			return err
		}
		stop, err := generator.StartDemo()
		if err != nil {
			return errors.Join(err, live.Close())
		}
		defer stop()
		screen := tui.Options{Source: books, Origin: "demo", Waiting: "The workloads are starting.", Sync: live.Sync, Deepen: live.Deepen}
		return errors.Join(tui.Run(cmd.Context(), screen), live.Close())
	})
	root.AddCommand(demo)
}
