package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
	"github.com/gpumemtop/gpumemtop/internal/tracer/launch"
)

// launchFlags are the flags of the commands that run a program.
type launchFlags struct {
	user   string
	noHold bool
	source *launch.Source
}

func addLaunchFlags(cmd *cobra.Command) *launchFlags {
	f := &launchFlags{source: addSourceFlag(cmd)}
	cmd.Flags().StringVar(&f.user, "user", "", "run the command as `USER` (default: whoever typed this)")
	cmd.Flags().BoolVar(&f.noHold, "no-hold", false, "with the probes, preload nothing; a first call may then come before they do")
	return f
}

func addSourceFlag(cmd *cobra.Command) *launch.Source {
	source := launch.Auto
	cmd.Flags().Var(&source, "source", "`HOW` calls are seen: probes (root), agent (preloaded), or auto for probes if they need no sudo")
	return &source
}

// run runs a program under the tracer and returns its status. With an error there
// is nothing to report.
func (f *launchFlags) run(args []string, options tracer.Options, sink stream.Sink) (int, error) {
	status, err := launch.Trace(launch.Command{Args: args, User: f.user, Source: *f.source, NoHold: f.noHold}, options, sink)
	var notStarted *launch.StartError
	if errors.As(err, &notStarted) {
		return 0, &exitError{status: notStarted.Status, err: err}
	}
	return status, ownFailure(err)
}

// keepSmall gives the books of a command a budget, where memory that they take is the command's loss.
func keepSmall(books *monitor.Monitor) {
	if budget, tight := launch.MemoryBudget(); tight {
		books.SetBudget(budget)
	}
}

func exitWith(status int) error {
	if status == 0 {
		return nil
	}
	return &exitError{status: status}
}

// ownFailure gives an error the status that no program's own is taken for.
func ownFailure(err error) error {
	if err == nil || errors.As(err, new(usageError)) {
		return err
	}
	return &exitError{status: statusWrapperFailure, err: err}
}
