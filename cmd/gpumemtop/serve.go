package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/serve"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

type serveFlags struct {
	trace     *traceFlags
	options   serve.Options
	dumpLimit string
}

func init() {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Stay on: metrics, history, and a dump when memory runs out",
		Long: `Traces the whole machine until it is stopped. Prometheus can scrape /metrics, and so
can any local user. Root can look in with --connect, and sees each process from its
birth; with --users, so can each user for their own processes. When device memory runs
out, the minutes before are saved as a recording, which 'gpumemtop dumps' fetches.`,
		Example: "  sudo gpumemtop serve\n  sudo gpumemtop --connect",
		Args:    cobra.NoArgs,
	}
	f := &serveFlags{trace: addTraceFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Listen, "listen", "127.0.0.1:9747", "`ADDR` for /metrics and /healthz")
	flags.StringVar(&f.options.WebConfig, "web.config.file", "", "Prometheus web configuration `FILE`, for TLS and authentication")
	flags.StringVar(&f.options.Socket, "socket", remote.DefaultSocket, "`PATH` of the socket for --connect")
	flags.BoolVar(&f.options.Users, "users", false, "let every user see their own processes and dumps, on users.sock beside the socket")
	f.options.History = 5 * time.Minute
	flags.Var((*units.Duration)(&f.options.History), "history", "`TIME` before a failed allocation that a dump covers, from 10s to 24h")
	flags.StringVar(&f.options.DumpDir, "dump-dir", "/var/lib/gpumemtop", "`DIR` for the dumps")
	flags.StringVar(&f.dumpLimit, "dump-limit", "1G", "`SIZE` of all dumps together, beyond which some go; 0 for no dumps")
	cmd.RunE = action(f.run)
	root.AddCommand(cmd)
}

func (f *serveFlags) check() (err error) {
	if _, port, err := net.SplitHostPort(f.options.Listen); err != nil || port == "" {
		return fmt.Errorf("--listen %q: write it like 127.0.0.1:9747, or :9747 for every interface", f.options.Listen)
	}
	if f.options.History < 10*time.Second || f.options.History > 24*time.Hour {
		return fmt.Errorf("--history %v: give a time from 10s to 24h", f.options.History)
	}
	if f.options.DumpLimit, err = units.ParseBytes(f.dumpLimit); err != nil {
		return fmt.Errorf("--dump-limit: %w", err)
	}
	if f.options.DumpLimit > 0 && f.options.DumpLimit < 1<<20 {
		return errors.New("--dump-limit: give at least 1M, or 0 for no dumps")
	}
	return nil
}

func (f *serveFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.check(); err != nil {
		return usageError{err}
	}
	tracing, err := f.trace.options(false)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	f.options.Log = slog.New(slog.NewTextHandler(os.Stderr, nil))
	server, err := serve.New(f.options)
	if err != nil {
		return err
	}
	defer server.Close()
	source, err := tracer.Start(tracing, server.Apply)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "gpumemtop: tracing")
	return server.Run(ctx, source)
}
