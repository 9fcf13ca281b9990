package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpumemtop/gpumemtop/internal/cli/safetext"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
)

type dumpsCommand struct{ socket, path string }

func init() {
	cmd := &cobra.Command{
		Use:   "dumps [PID | NAME]",
		Short: "List the server's dumps of your failed allocations, or fetch one",
		Long: `Lists what a running 'gpumemtop serve' saved when allocations failed. With -o it fetches
the newest, or the newest of a PID, or the one of that name. Root gets every dump whole.
Under 'serve --users', others get those of their own failures, with nothing private of anyone else.`,
		Example: "  gpumemtop dumps\n  gpumemtop dumps -o oom.gmt && gpumemtop report oom.gmt",
		Args:    cobra.MaximumNArgs(1),
	}
	c := &dumpsCommand{}
	cmd.Flags().StringVar(&c.socket, "socket", remote.DefaultSocket, "`PATH` of the server's socket")
	cmd.Flags().StringVarP(&c.path, "output", "o", "", "write the dump to `FILE` (- for standard output)")
	cmd.RunE = action(func(_ *cobra.Command, args []string) error { return c.run(args) })
	root.AddCommand(cmd)
}

func (c *dumpsCommand) run(args []string) error {
	dumps, err := remote.ListDumps(c.socket)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		dumps = slices.DeleteFunc(dumps, func(d remote.Dump) bool { return d.Name != args[0] && strconv.Itoa(d.PID) != args[0] })
	}
	switch {
	case len(dumps) == 0 && len(args) > 0:
		return fmt.Errorf("the server has no dump of %q for you: `gpumemtop dumps` lists yours", args[0])
	case len(dumps) == 0 && c.path != "":
		return errors.New("the server has no dump for you")
	case len(dumps) == 0:
		warn("the server has no dump for you")
		return nil
	case c.path == "":
		return listDumps(dumps)
	}
	out, err := prepareRecording(c.path)
	if err != nil {
		return err
	}
	return out.WriteWhole(func(w io.Writer) error { return remote.FetchDump(c.socket, dumps[len(dumps)-1].Name, w) })
}

func listDumps(dumps []remote.Dump) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TIME\tPID\tPROCESS\tUSER\tFAILURE\tNAME")
	for _, d := range dumps {
		fmt.Fprintf(table, "%s\t%d", d.Time.Local().Format(time.DateTime), d.PID)
		for _, cell := range []string{d.Process, d.User, string(d.Cause), d.Name} {
			fmt.Fprint(table, "\t", cmp.Or(safetext.Line(cell), "-"))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
