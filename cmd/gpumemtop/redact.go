package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/pidflag"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/redact"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

type redactCommand struct {
	chosen pidflag.Value
	path   string
}

func init() {
	cmd := &cobra.Command{
		Use:   "redact FILE -o NEW",
		Short: "Copy a recording or a dump without what is private, to send it out",
		Long: `Copies a recording without arguments, directories, source text, and the names of users,
hosts and containers. Figures stay, and so do the names of programs, functions and files.`,
		Example: "  gpumemtop redact job.gmt -o bug.gmt\n  gpumemtop redact failure.gmt -p 4242 -o bug.gmt",
		Args:    cobra.ExactArgs(1),
	}
	c := &redactCommand{}
	cmd.Flags().StringVarP(&c.path, "output", "o", "", "write the copy to `NEW` (- for standard output)")
	cmd.Flags().VarP(&c.chosen, "pid", "p", "only these processes, by `PID` or name, and their descendants")
	cmd.RunE = action(func(_ *cobra.Command, args []string) error { return c.run(args[0]) })
	root.AddCommand(cmd)
}

func (c *redactCommand) run(path string) error {
	if c.path == "" {
		return usageError{errors.New("name the copy with -o NEW")}
	}
	file, err := playback.OpenFile(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out, err := prepareRecording(c.path)
	if err != nil {
		return err
	}
	if out.Is(file.File) {
		return usageError{fmt.Errorf("-o %s is the recording itself: name another file", c.path)}
	}
	transform := redact.New()
	part, err := playback.Selection{PIDs: c.chosen.PIDs, Names: c.chosen.Names}.Resolve(file, os.Stderr)
	if err != nil {
		return err
	}
	if choice := part.Choice(); !choice.IsAll() {
		if _, err := playback.Fold(file, part, func([]events.Event) {}, os.Stderr); err != nil {
			return err // it names the processes that are there
		}
		transform = stream.Chain(selection.Of(choice).Apply, transform)
	}
	return out.WriteWhole(func(w io.Writer) error { return playback.Copy(w, file, transform, os.Stderr) })
}
