package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
	"github.com/gpumemtop/gpumemtop/internal/tracer/launch"
)

// launchFlags are the flags of the commands that run a program.
type launchFlags struct {
	user   string
	noHold bool
}

func addLaunchFlags(cmd *cobra.Command) *launchFlags {
	f := &launchFlags{}
	cmd.Flags().StringVar(&f.user, "user", "", "run the command as `USER` (default: whoever typed this)")
	cmd.Flags().BoolVar(&f.noHold, "no-hold", false, "use no ptrace, so that a debugger can attach; a new library may then be probed too late")
	return f
}

// run runs a program under the tracer and returns its status. With an error there
// is nothing to report.
func (f *launchFlags) run(args []string, options tracer.Options, sink stream.Sink) (int, error) {
	options.NoHold = f.noHold
	status, err := launch.Trace(launch.Command{Args: args, User: f.user}, options, sink)
	var notStarted *launch.StartError
	if errors.As(err, &notStarted) {
		return 0, &exitError{status: notStarted.Status, err: err}
	}
	return status, ownFailure(err)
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
