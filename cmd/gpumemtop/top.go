package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/tui"
)

func init() {
	trace, connect := addTraceFlags(root).withPIDs(), addConnectFlag(root)
	root.Long = root.Short + `.

With no command, gpumemtop opens the live screen; ? lists its keys. With no terminal
on stdout, it prints the table of processes once. Tracing needs root.`
	root.Example = `  sudo gpumemtop                      # every process on this machine
  sudo gpumemtop -p 4242              # one process and its future children
  gpumemtop run -- python train.py    # one command, from its start, with a report`
	root.RunE = action(func(cmd *cobra.Command, _ []string) error {
		options, err := trace.options(false)
		if err != nil {
			return err
		}
		books := monitor.New()
		live, err := connect.start(options, books.Apply)
		if err != nil {
			return err
		}
		screen := tui.Options{Source: books, Sync: live.Sync, Deepen: live.Deepen, Done: live.Done(), DoneText: "Every watched process has exited."}
		if len(options.PIDs) > 0 {
			screen.Scope = "PID " + strings.Trim(fmt.Sprint(options.PIDs), "[]") + " and future children"
		}
		if connect.wanted() {
			screen.Origin, screen.Deepen, screen.DoneText = "server", nil, "The stream from the server has ended: these figures no longer change."
			live.Sync()
			if err := books.Err(); err != nil {
				return errors.Join(err, live.Close())
			}
		} else if serverRunning() {
			screen.Advice = "A server is running: with --connect you see processes from their birth."
		}
		return errors.Join(tui.Run(cmd.Context(), screen), live.Close())
	})
}
