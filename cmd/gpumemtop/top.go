package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui"
)

func init() {
	trace, connect := addTraceFlags(root).withPIDs(), addConnectFlag(root)
	root.Long = root.Short + `.

With no command, gpumemtop opens the live screen; ? lists its keys. With no terminal
on stdout, it prints the table of processes once. As root it traces. Otherwise it reads
from a server if it may, and else shows what the drivers tell anyone.`
	root.Example = `  sudo gpumemtop                      # every process on this machine
  sudo gpumemtop 4242                 # one process and its descendants; or -p train.py
  gpumemtop job.gmt                   # a recording
  gpumemtop run -- python train.py    # one command, from its start, with a report`
	user := root.Flags().StringP("user", "u", "", "list only the processes of `USER`")
	root.Args = cobra.ArbitraryArgs
	root.RunE = action(func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && namesRecording(args[0]) {
			if err := refuseFlags(cmd, "is for tracing, not for a recording", append(liveFlags, "pid")...); err != nil {
				return err
			}
			return viewRecording(cmd.Context(), args[0], *user)
		}
		if err := takePIDs(cmd, args); err != nil {
			return err
		}
		options, err := trace.options(false)
		if err != nil {
			return err
		}
		return showLive(cmd.Context(), connect, options, *user)
	})
}

func showLive(ctx context.Context, connect *connectFlag, options tracer.Options, user string) error {
	books := monitor.New()
	live, err := connect.startScreen(options, books.Apply)
	if err != nil {
		return err
	}
	screen := tui.Options{
		Source: books, Origin: live.Origin, Advice: live.Advice, User: user,
		Sync: live.Sync, Done: live.Done(), DoneText: "Every watched process has exited.",
	}
	if len(options.PIDs) > 0 {
		screen.Scope = "PID " + strings.Trim(fmt.Sprint(options.PIDs), "[]") + " and descendants"
	}
	switch live.Origin {
	case "":
		screen.Deepen = live.Deepen
	case "server":
		screen.DoneText = "The stream from the server has ended: these figures no longer change."
		live.Sync()
	}
	if err = books.Err(); err == nil {
		err = tui.Run(ctx, screen)
	}
	return errors.Join(err, live.Close())
}

// liveFlags have no meaning for a recording.
var liveFlags = append([]string{"connect", "socket"}, tracerFlags...)

var pidList = regexp.MustCompile(`^\d+(,\d+)*$`)

// namesRecording takes any file for one, unless it is a program or its name is a PID.
func namesRecording(argument string) bool {
	if strings.EqualFold(filepath.Ext(argument), ".gmt") {
		return true
	}
	info, err := os.Stat(argument)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 == 0 && !pidList.MatchString(argument)
}

// takePIDs reads `gpumemtop 4242` as `gpumemtop -p 4242`, and says what other arguments may have meant.
func takePIDs(cmd *cobra.Command, args []string) error {
	for _, argument := range args {
		if !pidList.MatchString(argument) {
			return usageError{unknownCommand(cmd, args)}
		}
		if err := cmd.Flags().Set("pid", argument); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	if _, err := exec.LookPath(args[0]); err == nil {
		return fmt.Errorf("unknown command %q: to trace that program, use: gpumemtop run -- %s", args[0], words.Command(args))
	}
	if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
		return fmt.Errorf("unknown command %q: did you mean %s?", args[0], strings.Join(similar, " or "))
	}
	return fmt.Errorf("unknown command %q: give a command, PIDs or one recording", args[0])
}
