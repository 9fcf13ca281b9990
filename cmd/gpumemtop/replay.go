package main

import (
	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
)

func init() {
	var options generator.ReplayOptions
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Make a recording's calls again on a real OpenCL device",
		Long: `Make a recording's calls again on a real OpenCL device, with the same order, references, views,
threads and processes, writing to every buffer. Memory of other APIs is replayed as buffers, which
tells whether that job would fit on this device. It needs no root.`,
		Args: cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return execGenerator(cmd, options.Validate(), []string{generator.ReplayCommand}, args)
		}),
	}
	options.AddFlags(cmd.Flags())
	root.AddCommand(cmd)
}
