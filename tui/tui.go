// Package tui is gpumemtop's screen. It draws snapshots of a live trace or of a
// recording, and knows nothing of the probes.
package tui

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
	"github.com/gpumemtop/gpumemtop/tui/internal/terminal"
)

// Options say what Run shows. They are for gpumemtop's own commands.
type Options struct {
	// Source is what to show. A *playback.Player gets the keys of a recording.
	Source snapshot.Source
	// Origin names the source in the header; the default is "live".
	Origin string
	// Scope says who is watched; the default is "every process on this machine".
	Scope string
	// User, if set, is the only one whose processes are listed.
	User string
	// Advice stands above the processes.
	Advice string
	// Waiting, if set, is all that an empty screen says.
	Waiting string

	// Sync, if set, returns once Source knows of every call so far.
	Sync func()
	// Deepen, if set, starts to trace a process's hot calls.
	Deepen func(pid int) error
	// Done is closed when no more events will come. The screen stays, and shows DoneText.
	Done     <-chan struct{}
	DoneText string
}

// Run shows the screen until the user quits, ctx ends, or SIGINT, SIGTERM or SIGHUP
// arrives. If standard output is not a terminal, it prints the process table once.
func Run(ctx context.Context, options Options) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if player, ok := options.Source.(*playback.Player); ok {
		// The end of a recording has the findings and the whole graph.
		if err := player.Seek(player.End()); err != nil {
			return err
		}
	}
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		return printOnce(ctx, os.Stdout, options)
	}
	screen, restore, err := terminal.Open()
	if err != nil {
		return err
	}
	defer restore()
	return newSession(screen, canvas.Theme{Colors: screen.Colors(), ASCII: terminal.ASCII()}, options).run(ctx)
}

func (o Options) setting() pages.Setting {
	return pages.Setting{
		Origin: cmp.Or(o.Origin, "live"), Scope: cmp.Or(o.Scope, "every process on this machine"),
		User: o.User, Advice: o.Advice, Waiting: o.Waiting,
	}
}

// printOnce lets a trace that has only just begun see a second's worth of calls.
func printOnce(ctx context.Context, w io.Writer, options Options) error {
	if options.Sync != nil {
		select {
		case <-time.After(time.Second - options.Source.Snapshot(snapshot.Query{}).Now):
		case <-options.Done:
		case <-ctx.Done():
		}
		options.Sync()
	}
	table := pages.Printed(options.Source.Snapshot(snapshot.Query{}), options.setting(), canvas.Theme{ASCII: terminal.ASCII()})
	_, err := io.WriteString(w, table)
	return err
}
