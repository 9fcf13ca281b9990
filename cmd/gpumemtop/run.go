package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/stream"
)

func init() {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command, and report on it and its descendants when it ends",
		Long: `Run a command, and report on it and its descendants when it ends.

Type it without sudo: it asks for root for its tracer alone, and the command keeps
your environment. The report goes to stderr unless -o is given.

The exit status is the command's (128+N after signal N); 125 for a failure or
mistake of gpumemtop's; 126 or 127 if the command cannot start. Where the command
returned 0, --fail-on gives 10 if a condition holds, and 11 if that cannot be told.`,
		Example: `  gpumemtop run -- python train.py
  gpumemtop run --fail-on leak,peak:8G -- ./tests`,
		Annotations: map[string]string{wrapsCommandKey: "yes"},
	}
	cmd.Flags().SetInterspersed(false)
	tracing, launching, output, gate := addTraceFlags(cmd), addLaunchFlags(cmd), addOutputFlags(cmd), addGateFlags(cmd)
	cmd.RunE = action(func(_ *cobra.Command, args []string) error {
		if err := checkCommand(cmd, args); err != nil {
			return err
		}
		options, err := tracing.options(true)
		if err == nil {
			err = gate.prepare()
		}
		if err == nil {
			err = output.open(os.Stderr)
		}
		if err != nil {
			return ownFailure(err)
		}
		options.Heap = output.wantsHeap()
		books := gate.newMonitor()
		status, err := launching.run(args, options, stream.Tee(books.Apply, output.sink()))
		if err != nil {
			return err
		}
		if err := output.write(books); err != nil {
			return ownFailure(err)
		}
		if status == 0 {
			status = gate.judge(books, os.Stderr)
		}
		return exitWith(status)
	})
	root.AddCommand(cmd)
}

// checkCommand refuses a gate's flag after the command, where it would silently gate
// nothing. After an explicit --, every argument is the command's.
func checkCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageError{errors.New("name the command to run, as in: gpumemtop run -- python train.py")}
	}
	for _, argument := range args[1:] {
		name, _, _ := strings.Cut(argument, "=")
		if cmd.ArgsLenAtDash() < 0 && slices.Contains([]string{"--fail-on", "--suppressions", "--accept-gap"}, name) {
			return usageError{fmt.Errorf("%s after %s would go to that program: put it first, as in: gpumemtop run %[1]s … -- %[2]s", name, args[0])}
		}
	}
	return nil
}
