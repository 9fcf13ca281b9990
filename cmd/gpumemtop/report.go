package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

type reportCommand struct {
	*watchFlags
	output   *outputFlags
	from, to time.Duration
	atPeak   bool
	base     string
}

func init() {
	cmd := &cobra.Command{
		Use:   "report [FILE]",
		Short: "Watch for a while and report on each process, or report on a recording",
		Example: `  sudo gpumemtop report -p 4242 -d 30s
  gpumemtop report job.gmt --format html -o job.html
  gpumemtop report job.gmt --from 90s --to 2m    # what that span left behind
  gpumemtop report job.gmt --at-peak             # who held what at the worst moment
  gpumemtop report new.gmt --base old.gmt        # what changed, by call site`,
		Args: cobra.MaximumNArgs(1),
	}
	c := &reportCommand{watchFlags: addWatchFlags(cmd), output: addFormatFlags(cmd)}
	cmd.Flags().Var((*units.Duration)(&c.from), "from", "leave out objects made before this `TIME` of the recording, such as 90s")
	cmd.Flags().Var((*units.Duration)(&c.to), "to", "stop at this `TIME` of the recording")
	cmd.Flags().BoolVar(&c.atPeak, "at-peak", false, "stop at the moment when most was held")
	cmd.Flags().StringVar(&c.base, "base", "", "compare with the recording `OLD`, by call site (text or json)")
	timing := addTimeFlag(cmd)
	cmd.RunE = action(func(_ *cobra.Command, args []string) error {
		return timing.measure(func(timer *phases.Timer) error {
			if len(args) == 0 {
				return c.live(timer)
			}
			return c.recorded(args[0], timer)
		})
	})
	root.AddCommand(cmd)
}

func (c *reportCommand) live(timer *phases.Timer) error {
	if err := refuseFlags(c.cmd, "needs a recording: gpumemtop report FILE", "from", "to", "at-peak", "base"); err != nil {
		return err
	}
	if err := c.output.open(os.Stdout); err != nil {
		return err
	}
	if c.output.format.Heap && len(c.pids)+len(c.names) != 1 {
		return usageError{errors.New("--format heap-trace is about one process: use `gpumemtop run`, or give one PID with -p")}
	}
	books := monitor.New()
	stop := timer.Start("trace")
	begun, broken := c.watch(stream.Tee(books.Apply, c.output.sink()), nil)
	if stop(); !begun {
		return broken
	}
	if err := books.Err(); err != nil {
		return err
	}
	defer timer.Start("write")()
	seen := books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
	return errors.Join(c.output.writeSnapshot(seen, snapshot.Scope{CutShort: broken != nil}), broken)
}

func (c *reportCommand) selection() (playback.Selection, error) {
	selection := playback.Selection{PIDs: c.pids, Names: c.names, From: c.from, AtPeak: c.atPeak}
	if c.cmd.Flags().Changed("to") {
		if selection.To = &c.to; c.to < c.from {
			return selection, usageError{fmt.Errorf("--to %s comes before --from %s", c.to, c.from)}
		}
	}
	return selection, refuseFlags(c.cmd, "is for tracing, not for a recording", append(liveFlags, "duration")...)
}

func (c *reportCommand) recorded(path string, timer *phases.Timer) error {
	selection, err := c.selection()
	if err != nil {
		return err
	}
	if err := c.output.open(os.Stdout); err != nil {
		return err
	}
	if c.cmd.Flags().Changed("base") {
		return c.compared(path, selection, timer)
	}
	folded, err := c.fold(path, selection, timer)
	if err != nil {
		return err
	}
	defer timer.Start("write")()
	return c.output.writeSnapshot(folded.Snapshot, folded.Scope)
}

func (c *reportCommand) compared(path string, selection playback.Selection, timer *phases.Timer) error {
	write := c.output.format.WriteComparison
	if write == nil {
		return usageError{fmt.Errorf("--base writes text or json, not %s (for pprof, give both profiles to `go tool pprof -diff_base`)", c.output.format.Name)}
	}
	if err := refuseFlags(c.cmd, "cannot go with --base, since PIDs differ between runs", "pid"); err != nil {
		return err
	}
	var documents []*report.Document
	for _, path := range []string{c.base, path} {
		folded, err := c.fold(path, selection, timer)
		if err != nil {
			return err
		}
		documents = append(documents, report.Build(folded.Snapshot, folded.Scope))
	}
	defer timer.Start("write")()
	return c.output.emit(func(w io.Writer) error { return write(report.Compare(documents[0], documents[1]), w) })
}

func (c *reportCommand) fold(path string, selection playback.Selection, timer *phases.Timer) (*playback.Folded, error) {
	defer timer.Start("read")()
	file, err := recording.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if c.output.file != nil && c.output.file.Is(file.File) {
		return nil, usageError{fmt.Errorf("-o %s is the recording itself: name another file", c.output.path)}
	}
	return playback.Fold(file, selection, c.output.sink(), os.Stderr)
}
