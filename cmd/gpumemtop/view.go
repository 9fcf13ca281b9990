package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui"
)

func init() {
	root.AddCommand(&cobra.Command{
		Use:   "view FILE",
		Short: "Show a recording on the screen",
		Long: `Show a recording on the screen, paused at its end. Space plays it, the arrows seek,
. and , step by one call, p goes to the peak and f to the next failed call.
It needs no root. With no terminal on stdout, it prints the final table.`,
		Example: "  gpumemtop view job.gmt",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return []string{"gmt"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: action(func(cmd *cobra.Command, args []string) error { return viewRecording(cmd.Context(), args[0], "") }),
	})
}

// viewRecording shows only the processes of user, if that is set.
func viewRecording(ctx context.Context, path, user string) error {
	player, err := playback.Open(path, os.Stderr)
	if err != nil {
		return err
	}
	defer player.Close()
	options := tui.Options{Source: player, Origin: filepath.Base(path), User: user}
	if player.CutShort() {
		options.Advice = words.CutShort
	}
	return tui.Run(ctx, options)
}
