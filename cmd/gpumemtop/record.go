package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/host/outfile"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/stream/redact"
)

type recordCommand struct {
	*watchFlags
	launch       *launchFlags
	path         string
	redact, heap bool
}

func init() {
	cmd := &cobra.Command{
		Use:   "record -o FILE [flags] [-- CMD...]",
		Short: "Write a recording, for report, view and replay to read anywhere",
		Example: `  gpumemtop record -o job.gmt -- python train.py
  sudo gpumemtop record -o job.gmt -p 4242 -d 5m --redact`,
	}
	cmd.Flags().SetInterspersed(false)
	c := &recordCommand{watchFlags: addWatchFlags(cmd), launch: addLaunchFlags(cmd)}
	cmd.Flags().StringVarP(&c.path, "output", "o", "", "write the recording to `FILE` (- for standard output)")
	cmd.Flags().BoolVar(&c.redact, "redact", false, "leave out arguments, directories, source text, and the names of users and machines")
	addHeapFlag(cmd, &c.heap)
	cmd.RunE = action(func(_ *cobra.Command, args []string) error { return c.run(args) })
	root.AddCommand(cmd)
}

func (c *recordCommand) check(launching bool) error {
	switch {
	case c.path == "":
		return usageError{errors.New("name the recording with -o FILE")}
	case launching && c.path == "-":
		return usageError{errors.New("-o - would mix the recording with the command's output: name a file")}
	case launching:
		return refuseFlags(c.cmd, "cannot go with a command, which is recorded from its start to its end",
			"pid", "duration", "connect", "socket")
	}
	return refuseFlags(c.cmd, "needs a command: gpumemtop record -o FILE -- CMD", "heap", "user", "no-hold", "source")
}

func (c *recordCommand) run(command []string) error {
	if err := c.check(len(command) > 0); err != nil {
		return err
	}
	file, err := prepareRecording(c.path)
	switch {
	case err != nil && len(command) > 0:
		return ownFailure(err)
	case err != nil:
		return err
	case len(command) > 0:
		return c.launchInto(file, command)
	}
	return c.watchInto(file)
}

// prepareRecording checks that a recording can be written to the path of -o.
func prepareRecording(path string) (*outfile.File, error) {
	file, err := outfile.Prepare(path, 0o600)
	if err == nil && file.IsTerminal() {
		return nil, usageError{errors.New("a recording is binary: name a file with -o")}
	}
	return file, err
}

func (c *recordCommand) newRecorder(file *outfile.File) *recording.Recorder {
	books := monitor.New()
	keepSmall(books)
	options := recording.RecorderOptions{Books: books}
	if c.redact {
		options.Transform = redact.New()
	}
	return recording.NewRecorder(file, options)
}

func (c *recordCommand) watchInto(file *outfile.File) error {
	recorder := c.newRecorder(file)
	_, broken := c.watch(recorder.Apply, recorder.Stopped().Done())
	return cmp.Or(c.finish(recorder, file, broken == nil), broken)
}

// launchInto lets the command run to its end, whatever becomes of the recording.
func (c *recordCommand) launchInto(file *outfile.File, command []string) error {
	options, err := c.options(true)
	if err != nil {
		return err
	}
	options.Heap = c.heap
	recorder := c.newRecorder(file)
	stopWarning := context.AfterFunc(recorder.Stopped(), func() { warn("the recording has stopped, and the command runs on") })
	status, broken := c.launch.run(command, options, recorder.Apply)
	stopWarning()
	unwritten := ownFailure(c.finish(recorder, file, broken == nil))
	return cmp.Or(broken, unwritten, exitWith(status))
}

// finish leaves a recording that is not whole without its end, so that it says so.
func (c *recordCommand) finish(recorder *recording.Recorder, file *outfile.File, whole bool) error {
	summary, err := recorder.Close(whole)
	if err != nil {
		return fmt.Errorf("%w; what was written before that still opens, marked as cut short", err)
	}
	if err := file.Close(); err != nil {
		return err
	}
	if whole {
		warn(fmt.Sprintf("recorded %d events in %s (%s)", summary.Events, c.path, units.Bytes(summary.Bytes)))
	}
	return nil
}
