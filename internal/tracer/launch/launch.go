// Package launch runs a command under the tracer, and leaves it as it would have
// been without: its environment, descriptors, terminal, signals and parent's user.
//
// The caller starts helpers, all of them this program. The stub waits, and then becomes the
// command, with the agent preloaded. Two companions stay beside it. With the agent as the
// source, the caller reads the calls itself. With the probes it starts a tracer, through sudo
// if need be, and reads the events from a socket. So only the tracer is ever root.
package launch

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

// The roles are chosen by the first argument, since sudo drops the environment.
const (
	stubRole   = "__stub"
	raiseRole  = "__raise"
	tracerRole = "__tracer"
)

const stragglerPatience = time.Second

// During initialisation we are on the main thread, from which the stub must exec.
func init() {
	if len(os.Args) < 3 {
		return
	}
	switch os.Args[1] {
	case stubRole:
		os.Exit(stubMain(os.Args[2:]))
	case raiseRole:
		os.Exit(raiseMain(os.Args[2]))
	}
}

// Main plays the tracer's role, if this process was started for it. A program that
// uses Trace calls it first of all.
func Main() {
	if len(os.Args) == 3 && os.Args[1] == tracerRole {
		os.Exit(tracerMain(os.Args[2]))
	}
}

// Command is what to run.
type Command struct {
	Args []string
	// User, if set, is who it runs as. Otherwise that is whoever typed our own command.
	User   string
	Source Source
	// NoHold preloads nothing under the probes, which may then come too late for a first call.
	NoHold bool
}

// StartError says that the command could not be started.
type StartError struct {
	Status int // 126, or 127 if it was not found
	err    error
}

func (e *StartError) Error() string { return e.err.Error() }

// Trace runs a command, gives its events and its descendants' to the sink, and returns
// its status as a shell would. If the tracer fails once the command has started, the
// command still runs to its end.
func Trace(command Command, options tracer.Options, sink stream.Sink) (status int, err error) {
	user, err := userFor(command)
	if err != nil {
		return 0, err
	}
	job, err := startJob(command.Args, user)
	if err != nil {
		return 0, err
	}
	defer job.close()
	outsider, err := startCompanion(command.Args, user, nil, true)
	if err != nil {
		return 0, err
	}
	defer outsider.dismiss()
	stub, err := startStub(command.Args, user)
	if err != nil {
		return 0, err
	}
	options.PIDs, options.Launched, options.BacklogBytes = []int{stub.cmd.Process.Pid}, true, backlogBudget()
	// A command that cannot start leaves no events, so no file is overwritten for it.
	gated, openGate := stream.Withhold(sink)
	finish, library, err := watchCommand(job, command, options, gated)
	if err != nil {
		stub.abandon()
		return 0, err
	}
	stopRelaying, err := relaySignals(stub.cmd.Process, job.companion, outsider)
	if err != nil {
		stub.abandon()
		return 0, errors.Join(err, finish())
	}
	yieldMemory()
	startErr := stub.release(library)
	if startErr == nil {
		openGate()
	}
	status, waitErr := wait(stub.cmd)
	stopRelaying()
	traceErr := finish()
	if startErr != nil {
		return 0, startErr
	}
	return status, errors.Join(waitErr, traceErr)
}

// watchCommand returns what to preload, if anything, and a function that returns once the sink has had all events.
func watchCommand(job *job, command Command, options tracer.Options, sink stream.Sink) (
	finish func() error, library string, err error,
) {
	withProbes, err := command.Source.start(options, func() error {
		client, err := startTracer(tracerRequest{options, job.Rendezvous}, sink)
		finish = func() error { return client.finish(job.Unheard() > 0) }
		return err
	}, func() error {
		trace, err := job.observe(options, sink)
		finish = func() error {
			awaitStragglers(trace)
			return trace.Close()
		}
		return err
	})
	if err != nil || withProbes && command.NoHold {
		return finish, "", err
	}
	if library, err = job.writeLibrary(options, withProbes); err != nil {
		return nil, "", errors.Join(err, finish())
	}
	return finish, library, nil
}

// awaitStragglers gives a moment to helpers that end just after the command, as Python's do.
func awaitStragglers(trace *tracer.Tracer) {
	select {
	case <-trace.Done():
	case <-time.After(stragglerPatience):
	}
}

func wait(cmd *exec.Cmd) (int, error) {
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("wait for the command: %w", err)
	}
	status := cmd.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return status.ExitStatus(), nil
}
