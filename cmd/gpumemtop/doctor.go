package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/doctor"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "doctor [PID]",
		Short: "Say why nothing shows, and how to fix it",
		Long: `Check privileges, the kernel, runtime libraries and drivers, for the machine or for
one process, and give the fix for each fault. As root it also tries the probes.
The exit status is 1 if anything keeps memory from being seen.`,
		Args: cobra.MaximumNArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) (err error) {
			pid := 0
			if len(args) == 1 {
				if pid, err = strconv.Atoi(args[0]); err != nil || pid <= 0 {
					return usageError{fmt.Errorf("%q is not a PID: give a number above 0", args[0])}
				}
			}
			healthy, err := doctor.Examine(cmd.OutOrStdout(), pid)
			if err == nil && !healthy {
				return exitWith(statusFailure)
			}
			return err
		}),
	})
}
