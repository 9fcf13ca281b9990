// Package reference derives the manual of commands, and the listing of the names that
// users rely on, from the program itself. Only tests import it.
package reference

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commands returns the root, and then the visible commands right below it.
func commands(root *cobra.Command) []*cobra.Command {
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	all := []*cobra.Command{root}
	for _, command := range root.Commands() {
		if command.IsAvailableCommand() {
			all = append(all, command)
		}
	}
	return all
}

func flags(command *cobra.Command) (visible []*pflag.Flag) {
	command.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && flag.Name != "help" {
			visible = append(visible, flag)
		}
	})
	return visible
}

// explainFlag returns, for instance, "-o, --output FILE" and what it does.
func explainFlag(flag *pflag.Flag) (form, meaning string) {
	argument, meaning := pflag.UnquoteUsage(flag)
	form = strings.TrimSpace("--" + flag.Name + " " + argument)
	if flag.Shorthand != "" {
		form = "-" + flag.Shorthand + ", " + form
	}
	switch flag.DefValue {
	case "", "0", "0s", "false", "[]":
		return form, meaning
	}
	return form, meaning + " (default " + flag.DefValue + ")"
}

// paragraphs splits a command's help. An indented paragraph is to be shown as it is.
func paragraphs(command *cobra.Command) []string {
	text := cmp.Or(command.Long, command.Short+".")
	if command.Example != "" {
		text += "\n\n" + indent(command.Example)
	}
	var all []string
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		if paragraph = strings.Trim(paragraph, "\n"); paragraph != "" {
			all = append(all, paragraph)
		}
	}
	return all
}

func indent(text string) string {
	if strings.HasPrefix(text, " ") {
		return text
	}
	return "  " + strings.ReplaceAll(text, "\n", "\n  ")
}

func isLiteral(paragraph string) bool { return strings.Contains("\n"+paragraph, "\n  ") }

func usage(command *cobra.Command) string {
	if command.Name() == "completion" {
		return command.CommandPath() + " bash|zsh|fish|powershell"
	}
	return command.UseLine()
}

type entry struct{ name, meaning string }

var exitStatuses = []entry{
	{"0", "Success."},
	{"1", "Failure. For verify, a figure that does not match; for doctor, a fault found."},
	{"2", "Bad usage."},
	{"10", "A --fail-on condition holds, and the command itself returned 0."},
	{"11", "--fail-on cannot tell: the trace has gaps, or no GPU call was seen."},
	{"125", "run, or record with a command, itself failed; or run was used badly."},
	{"126", "The command cannot be started."},
	{"127", "The command was not found."},
	{"other", "run and record return their command's status, or 128+N if signal N ended it."},
}

var files = []entry{
	{"/run/gpumemtop/serve.sock", "The socket of serve, for root alone."},
	{"/run/gpumemtop/users.sock", "With serve --users, where each user reads their own processes."},
	{"/var/lib/gpumemtop", "The dumps of serve, for root alone."},
	{"/etc/default/gpumemtop", "ARGS for the systemd service."},
}
