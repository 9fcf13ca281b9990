// Command gpumemtop-workload makes the OpenCL calls of gpumemtop's workload,
// replay, verify and demo commands. It is a program of its own because it links
// OpenCL, and gpumemtop must start on a machine that has none.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/cli/version"
	"github.com/gpumemtop/gpumemtop/internal/workload"
	"github.com/gpumemtop/gpumemtop/internal/workload/cl"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
)

// failure is an error of the work itself. Any other is a mistake of usage.
type failure struct{ error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

func main() {
	root := workloadCommand()
	root.AddCommand(replayCommand(), standInCommand(), deviceCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, generator.MessagePrefix+safetext.Line(err.Error()))
		if errors.As(err, new(failure)) {
			os.Exit(1)
		}
		os.Exit(2)
	}
}

func addBookFlag(cmd *cobra.Command) *bool {
	wanted := cmd.Flags().Bool(generator.BookFlag, false, "")
	cmd.Flags().Lookup(generator.BookFlag).Hidden = true
	return wanted
}

func workloadCommand() *cobra.Command {
	var options generator.WorkloadOptions
	cmd := &cobra.Command{
		Use: generator.Name + " [SCENARIO]", Short: "Make OpenCL calls for gpumemtop; see gpumemtop workload --help",
		Version: version.Number, Args: cobra.MaximumNArgs(1), SilenceUsage: true, SilenceErrors: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	options.AddFlags(cmd.Flags())
	asBook := addBookFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := options.Validate(); err != nil {
			return err
		}
		if options.List {
			return failed(workload.List(os.Stdout))
		}
		name := append(args, workload.Scenarios[0].Name)[0]
		scenario, found := workload.Find(strings.ToLower(name))
		if !found {
			return generator.UnknownScenario(name)
		}
		return failed(phases.Measure(options.TimeReport, os.Stderr, func(timer *phases.Timer) error {
			book, err := scenario.Run(options, timer)
			switch {
			case err != nil:
				return err
			case *asBook:
				return generator.Answer(book)
			case book.Skipped != "":
				return fmt.Errorf("%s cannot run on %s: %s", scenario.Name, book.Device, book.Skipped)
			}
			return workload.Summarize(os.Stdout, scenario.Name, book)
		}))
	}
	return cmd
}

func deviceCommand() *cobra.Command {
	var target generator.Target
	cmd := &cobra.Command{
		Use: generator.DeviceCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			device, err := cl.Choose(target.Platform, target.Device)
			if err != nil {
				return failed(err)
			}
			offer := generator.Offer{Platform: device.Platform, Device: device.Name, Memory: device.Memory}
			for _, scenario := range workload.Scenarios {
				offer.Scenarios = append(offer.Scenarios, scenario.Name)
			}
			return failed(generator.Answer(offer))
		},
	}
	target.AddFlags(cmd.Flags())
	return cmd
}
