package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/host/outfile"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

type runCommand struct {
	tracing   *traceFlags
	launching *launchFlags
	output    *outputFlags
	gate      *gateFlags
	record    recordCommand
	basePath  string

	recording *outfile.File    // nil without --record
	base      *playback.Folded // nil without --base
}

func init() {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command, and report on it and its descendants when it ends",
		Long: `Run a command, and report on it and its descendants when it ends.

It needs no root: without it, a preloaded agent sees the calls (see --source). The
command keeps your environment. The report goes to stderr unless -o is given.

The exit status is the command's (128+N after signal N); 125 for a failure or
mistake of gpumemtop's; 126 or 127 if the command cannot start. Where the command
returned 0, --fail-on gives 10 if a condition holds, and 11 if that cannot be told.`,
		Example: `  gpumemtop run -- python train.py
  gpumemtop run --fail-on leak,peak:8G -- ./tests
  gpumemtop run --record old.gmt -- ./sim
  gpumemtop run --base old.gmt --fail-on peak:+10% -o report.html -- ./sim`,
		Annotations: map[string]string{wrapsCommandKey: "yes"},
	}
	cmd.Flags().SetInterspersed(false)
	c := &runCommand{
		tracing: addTraceFlags(cmd), launching: addLaunchFlags(cmd), output: addOutputFlags(cmd), gate: addGateFlags(cmd),
	}
	cmd.Flags().StringVar(&c.record.path, "record", "", "also write a recording to `FILE`")
	cmd.Flags().StringVar(&c.basePath, "base", "", "compare with the recording `OLD`, by what each line held at the peak")
	cmd.RunE = action(func(_ *cobra.Command, args []string) error {
		options, err := c.prepare(cmd, args)
		if err != nil {
			return ownFailure(err)
		}
		return c.run(args, options)
	})
	root.AddCommand(cmd)
}

// prepare finds every mistake that it can before the command runs.
func (c *runCommand) prepare(cmd *cobra.Command, args []string) (options tracer.Options, err error) {
	if err := checkCommand(cmd, args); err != nil {
		return options, err
	}
	options, err = c.tracing.options(true)
	if err = cmp.Or(err, c.gate.prepare(), c.output.open(os.Stderr)); err != nil {
		return options, err
	}
	options.Heap = c.output.wantsHeap()
	if cmd.Flags().Changed("record") {
		if err := c.prepareRecording(); err != nil {
			return options, err
		}
	}
	if cmd.Flags().Changed("base") {
		c.base, err = c.output.fold(c.basePath, playback.Selection{}, ignoreEvents, nil)
	}
	return options, err
}

func (c *runCommand) prepareRecording() (err error) {
	if path := c.record.path; path == "" || path == "-" || c.output.overwrites(path) {
		return usageError{errors.New("--record needs a file of its own, such as job.gmt")}
	}
	if c.recording, err = prepareRecording(c.record.path); err == nil && c.basePath != "" && c.recording.IsAt(c.basePath) {
		return usageError{fmt.Errorf("--record %s would replace the base: name another file", c.record.path)}
	}
	return err
}

// run reports even if the recording fails, and the command's own failure or the gate's then decides the status.
func (c *runCommand) run(args []string, options tracer.Options) error {
	books := monitor.New()
	keepSmall(books)
	sink, finishRecording := c.output.sink(books), func(bool) error { return nil }
	if c.recording != nil {
		recorder := c.record.newRecorder(c.recording)
		sink = stream.Tee(sink, recorder.Apply)
		finishRecording = func(whole bool) error { return c.record.finish(recorder, c.recording, whole) }
	}
	status, err := c.launching.run(args, options, sink)
	unrecorded := finishRecording(err == nil)
	if err != nil {
		return err
	}
	view := books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
	in := judged(c.output.input(view, snapshot.Scope{}), c.gate, books, c.base)
	if err := c.output.emit(c.output.format.Write, in); err != nil {
		return ownFailure(errors.Join(err, unrecorded))
	}
	if status == 0 {
		status = announce(in.Verdict)
	}
	if unrecorded != nil {
		return &exitError{status: cmp.Or(status, statusWrapperFailure), err: unrecorded}
	}
	return exitWith(status)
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
			const misplaced = "%s after %s would go to that program: put it first, as in: gpumemtop run %[1]s … -- %[2]s"
			return usageError{fmt.Errorf(misplaced, name, args[0])}
		}
	}
	return nil
}
