package main

import (
	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
)

func init() {
	var options generator.WorkloadOptions
	cmd := &cobra.Command{
		Use:   "workload [SCENARIO]",
		Short: "Run a built-in OpenCL workload",
		Long:  "Run a built-in OpenCL workload, steady unless another is named. It needs no root, and traces nothing.",
		Example: `  gpumemtop workload --list
  gpumemtop run -- gpumemtop workload retain-leak
  gpumemtop workload leak --pace 200ms --rounds 1000 --forever`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && generator.IsCommand(args[0]) {
				return usageError{generator.UnknownScenario(args[0])}
			}
			return execGenerator(cmd, options.Validate(), nil, args)
		}),
	}
	options.AddFlags(cmd.Flags())
	root.AddCommand(cmd)
}

// execGenerator hands this process and its flags over to the generator.
func execGenerator(cmd *cobra.Command, invalid error, command, args []string) error {
	if invalid != nil {
		return usageError{invalid}
	}
	g, err := generator.Find()
	if err != nil {
		return err
	}
	return g.Exec(generator.Args(command, cmd.Flags(), args)...)
}
