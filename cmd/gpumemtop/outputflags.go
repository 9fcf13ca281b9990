package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/host/garbage"
	"github.com/gpumemtop/gpumemtop/internal/host/outfile"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
	"github.com/gpumemtop/gpumemtop/internal/views/report/levels"
	"github.com/gpumemtop/gpumemtop/internal/views/text"
)

// outputFlags say in what format a report is written, and where.
type outputFlags struct {
	formatName string
	path       string
	heap       bool
	verbose    bool

	format   report.Format
	file     *outfile.File // nil without -o
	fallback *os.File
	history  *levels.History // nil unless the format has a timeline
}

// addOutputFlags adds --format, -o and --heap, for a command that runs a program.
func addOutputFlags(cmd *cobra.Command) *outputFlags {
	f := addFormatFlags(cmd)
	addHeapFlag(cmd, &f.heap)
	return f
}

func addFormatFlags(cmd *cobra.Command) *outputFlags {
	f := &outputFlags{}
	cmd.Flags().StringVar(&f.formatName, "format", "",
		"`FORMAT` of the report: "+report.FormatNames()+" (default: as the name of -o ends, else text)")
	cmd.Flags().StringVarP(&f.path, "output", "o", "", "write the report to `FILE` (- for standard output)")
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "in text, show every process, site and stack, not just one screen")
	return f
}

func addHeapFlag(cmd *cobra.Command, heap *bool) {
	cmd.Flags().BoolVar(heap, "heap", false, "also trace malloc and its kin, in the command's own process")
}

// open checks the flags and that the report can be written, to fallback without -o.
func (f *outputFlags) open(fallback *os.File) (err error) {
	if f.format, err = report.FormatNamed(cmp.Or(f.formatName, report.FormatOfFile(f.path))); err != nil {
		return usageError{fmt.Errorf("--format: %w", err)}
	}
	if f.formatName == "" && strings.EqualFold(filepath.Ext(f.path), ".gmt") {
		return usageError{fmt.Errorf("-o %s would be a report, not a recording: use `gpumemtop record -o`, or `run --record`", f.path)}
	}
	if f.format.Heap {
		f.path = cmp.Or(f.path, os.Getenv("HEAP_TRACE_LOG"))
	}
	garbage.Bound() // a report has every stack at once
	f.fallback = fallback
	if f.path != "" {
		if f.file, err = outfile.Prepare(f.path, 0o666); err != nil {
			return err
		}
	}
	if f.format.Binary && (f.file == nil || f.file.IsTerminal()) {
		return usageError{fmt.Errorf("--format %s is binary: name a file with -o", f.format.Name)}
	}
	return nil
}

func (f *outputFlags) wantsHeap() bool { return f.heap || f.format.Heap }

// sink feeds the books and, for the formats that draw one, a timeline.
func (f *outputFlags) sink(books *monitor.Monitor) stream.Sink {
	if !f.format.Timeline {
		return books.Apply
	}
	f.history = levels.NewHistory(books)
	return f.history.Apply
}

// timelineSink is sink for a stream whose books are kept elsewhere.
func (f *outputFlags) timelineSink() stream.Sink {
	if !f.format.Timeline {
		return ignoreEvents
	}
	return f.sink(monitor.New())
}

func ignoreEvents([]events.Event) {}

// input completes what a format needs.
func (f *outputFlags) input(s *snapshot.Snapshot, scope snapshot.Scope) report.Input {
	options, out := text.Options{Verbose: f.verbose}, f.fallback
	if f.file != nil {
		out = f.file.Stream()
	}
	if columns, _, err := term.GetSize(int(out.Fd())); err == nil {
		options.Width, options.Colour = columns, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return report.Input{Snapshot: s, Scope: scope, History: f.history, Warn: warn, Text: options}
}

// overwrites reports whether the report would go to the file at a path.
func (f *outputFlags) overwrites(path string) bool { return f.file != nil && f.file.IsAt(path) }

// emit replaces the file only with a whole report.
func (f *outputFlags) emit(write func(io.Writer, report.Input) error, in report.Input) error {
	render := func(w io.Writer) error { return write(w, in) }
	if f.file == nil {
		return outfile.Buffered(f.fallback, render)
	}
	return f.file.WriteWhole(render)
}

func warn(warning string) { fmt.Fprintln(os.Stderr, "gpumemtop:", safetext.Line(warning)) }
