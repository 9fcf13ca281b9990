// Command gpumemtop shows who holds GPU memory, which line asked for it and why
// it is still there.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/cli/version"
	"github.com/gpumemtop/gpumemtop/internal/tracer/launch"
)

const (
	statusFailure = 1
	statusUsage   = 2
)

// root is the live screen. Each other command's file adds that command to it.
var root = &cobra.Command{
	Use:           "gpumemtop [PID... | FILE]",
	Short:         "Show who holds GPU memory, which line asked for it and why it is still there",
	Version:       version.Number,
	SilenceUsage:  true,
	SilenceErrors: true,

	SuggestionsMinimumDistance: 2,
}

// exitError ends the program with a status, and with a message if err is set.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageError is a mistake on the command line that cobra cannot see.
type usageError struct{ error }

// action adapts a command's work for RunE. Errors that do not pass through it
// come from cobra, and so are mistakes of usage.
func action(work func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := work(cmd, args)
		if err == nil || errors.As(err, new(*exitError)) || errors.As(err, new(usageError)) {
			return err
		}
		return &exitError{status: statusFailure, err: err}
	}
}

// wrapsCommandKey is the annotation of a command whose own failures and mistakes
// of usage must not be taken for the status of the program that it runs.
const wrapsCommandKey = "wraps-command"

const statusWrapperFailure = 125

func main() {
	launch.Main()
	cmd, err := root.ExecuteC()
	if err == nil {
		return
	}
	var exit *exitError
	if !errors.As(err, &exit) {
		exit = &exitError{status: statusUsage, err: fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())}
		if cmd.Annotations[wrapsCommandKey] != "" {
			exit.status = statusWrapperFailure
		}
	}
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "gpumemtop:", safetext.Line(exit.err.Error()))
	}
	os.Exit(exit.status)
}
