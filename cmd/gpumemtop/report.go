package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/phases"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/views/compare"
	"github.com/gpumemtop/gpumemtop/internal/views/gate"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

type reportCommand struct {
	*watchFlags
	output   *outputFlags
	gate     *gateFlags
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
  gpumemtop report new.gmt --base old.gmt        # what changed, by line
  gpumemtop report job.gmt --fail-on leak        # gate a recording`,
		Args: cobra.MaximumNArgs(1),
	}
	c := &reportCommand{watchFlags: addWatchFlags(cmd), output: addFormatFlags(cmd), gate: addGateFlags(cmd)}
	cmd.Flags().Var((*units.Duration)(&c.from), "from", "leave out objects made before this `TIME` of the recording, such as 90s")
	cmd.Flags().Var((*units.Duration)(&c.to), "to", "stop at this `TIME` of the recording")
	cmd.Flags().BoolVar(&c.atPeak, "at-peak", false, "stop at the moment when most was held")
	cmd.Flags().StringVar(&c.base, "base", "", "compare with the recording `OLD`, by what each line held at the peak (text or json)")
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
	recordingFlags := []string{"from", "to", "at-peak", "base", "fail-on", "warmup", "suppressions", "accept-gap"}
	if err := refuseFlags(c.cmd, "needs a recording: gpumemtop report FILE", recordingFlags...); err != nil {
		return err
	}
	if err := c.output.open(os.Stdout); err != nil {
		return err
	}
	if c.output.format.Heap && len(c.chosen.PIDs)+len(c.chosen.Names) != 1 {
		return usageError{errors.New("--format heap-trace is about one process: use `gpumemtop run`, or give one PID with -p")}
	}
	books := monitor.New()
	stop := timer.Start("trace")
	begun, broken := c.watch(c.output.sink(books), nil)
	if stop(); !begun {
		return broken
	}
	if err := books.Err(); err != nil {
		return err
	}
	defer timer.Start("write")()
	seen := books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
	return errors.Join(c.output.emit(c.output.format.Write, c.output.input(seen, snapshot.Scope{CutShort: broken != nil})), broken)
}

func (c *reportCommand) selection() (playback.Selection, error) {
	selection := playback.Selection{PIDs: c.chosen.PIDs, Names: c.chosen.Names, From: c.from, AtPeak: c.atPeak}
	if c.cmd.Flags().Changed("to") {
		if selection.To = &c.to; c.to < c.from {
			return selection, usageError{fmt.Errorf("--to %s comes before --from %s", c.to, c.from)}
		}
	}
	return selection, refuseFlags(c.cmd, "is for tracing, not for a recording", append(liveFlags, "duration")...)
}

func (c *reportCommand) recorded(path string, timer *phases.Timer) error {
	selection, err := c.selection()
	if err == nil {
		err = cmp.Or(c.gate.prepare(), c.output.open(os.Stdout))
	}
	if err != nil {
		return err
	}
	write := c.output.format.Write
	var base *playback.Folded
	if c.cmd.Flags().Changed("base") {
		if write = c.output.format.WriteComparison; write == nil {
			const hint = "for pprof, give both profiles to `go tool pprof -diff_base`"
			return usageError{fmt.Errorf("--base writes text or json, not %s (%s)", c.output.format.Name, hint)}
		}
		if len(c.chosen.PIDs) > 0 {
			return usageError{errors.New("-p PID cannot go with --base, since PIDs differ between runs: give a name")}
		}
		if base, err = c.output.fold(c.base, selection, ignoreEvents, timer); err != nil {
			return err
		}
	}
	folded, err := c.output.fold(path, selection, c.output.timelineSink(), timer)
	if err != nil {
		return err
	}
	defer timer.Start("write")()
	in := judged(c.output.input(folded.Snapshot, folded.Scope), c.gate, folded.Source, base)
	if err := c.output.emit(write, in); err != nil {
		return err
	}
	return exitWith(announce(in.Verdict))
}

// fold reads a recording that the report must not replace.
func (f *outputFlags) fold(path string, selection playback.Selection, sink stream.Sink, timer *phases.Timer) (*playback.Folded,
	error) {
	defer timer.Start("read")()
	file, err := playback.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if f.file != nil && f.file.Is(file.File) {
		return nil, usageError{fmt.Errorf("-o %s is the recording itself: name another file", f.path)}
	}
	return playback.Fold(file, selection, sink, os.Stderr)
}

// judged adds the comparison with a base, which may be nil, and the gate's verdict.
func judged(in report.Input, flags *gateFlags, source snapshot.Source, base *playback.Folded) report.Input {
	var before *snapshot.Snapshot
	if base != nil {
		before = base.Snapshot
		in.Comparison = compare.Of(compare.Run{Snapshot: before, Scope: base.Scope},
			compare.Run{Snapshot: in.Snapshot, Scope: in.Scope})
	}
	in.Verdict = flags.gate.Judge(source, in.Snapshot, before)
	if in.Scope.CutShort {
		in.Verdict.AddDoubt("the recording was cut short")
	}
	if base != nil && base.Scope.CutShort {
		in.Verdict.AddDoubt("the base was cut short")
	}
	return in
}

// announce writes a verdict, if there is one, and returns its status.
func announce(verdict *gate.Verdict) int {
	if verdict == nil {
		return gate.Passed
	}
	verdict.WriteText(os.Stderr)
	return verdict.Status
}
