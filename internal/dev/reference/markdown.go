package reference

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

var escapeCell = strings.NewReplacer("|", `\|`, "<", "&lt;", "\n", " ").Replace

// Markdown returns the manual of commands.
func Markdown(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("<!-- Made from the commands' own help by `make reference`. -->\n# Commands\n\n| Command | Job |\n|---|---|\n")
	for _, command := range commands(root) {
		path := command.CommandPath()
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), escapeCell(command.Short))
	}
	for _, command := range commands(root) {
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s\n```\n", command.CommandPath(), usage(command))
		for _, paragraph := range paragraphs(command) {
			if isLiteral(paragraph) {
				paragraph = "```\n" + paragraph + "\n```"
			}
			fmt.Fprintf(&page, "\n%s\n", paragraph)
		}
		writeTable(&page, "Flag", flagEntries(command))
	}
	page.WriteString("\n## Exit status\n")
	writeTable(&page, "Status", exitStatuses)
	page.WriteString("\n## Files\n")
	writeTable(&page, "Path", files)
	return page.String()
}

func flagEntries(command *cobra.Command) (entries []entry) {
	for _, flag := range flags(command) {
		form, meaning := explainFlag(flag)
		entries = append(entries, entry{form, meaning})
	}
	return entries
}

func writeTable(page *strings.Builder, heading string, entries []entry) {
	if len(entries) > 0 {
		fmt.Fprintf(page, "\n| %s | Meaning |\n|---|---|\n", heading)
	}
	for _, row := range entries {
		fmt.Fprintf(page, "| `%s` | %s |\n", strings.ReplaceAll(row.name, "|", `\|`), escapeCell(row.meaning))
	}
}
