package reference

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
)

// Man returns the man page.
func Man(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(".\\\" Made from the commands' own help by `make reference`.\n")
	fmt.Fprintf(&page, ".TH GPUMEMTOP 1 \"\" \"gpumemtop %s\"\n.nh\n.ad l\n", root.Version)
	fmt.Fprintf(&page, ".SH NAME\ngpumemtop \\- %s\n.SH SYNOPSIS\n.nf\n", roff(root.Short))
	for _, command := range commands(root) {
		fmt.Fprintln(&page, roff(usage(command)))
	}
	page.WriteString(".fi\n.SH DESCRIPTION\n")
	for _, command := range commands(root) {
		if command != root {
			fmt.Fprintf(&page, ".SS %s\n", roff(command.CommandPath()))
		}
		for _, paragraph := range paragraphs(command) {
			if isLiteral(paragraph) {
				fmt.Fprintf(&page, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
			} else {
				fmt.Fprintf(&page, ".PP\n%s\n", roff(paragraph))
			}
		}
		writeList(&page, flagEntries(command))
	}
	page.WriteString(".SH EXIT STATUS\n")
	writeList(&page, exitStatuses)
	page.WriteString(".SH FILES\n")
	writeList(&page, files)
	return page.String()
}

func writeList(page *strings.Builder, entries []entry) {
	for _, item := range entries {
		fmt.Fprintf(page, ".TP\n\\fB%s\\fR\n%s\n", roff(item.name), roff(item.meaning))
	}
}

// roff escapes text, so that flags and quotes can be copied from the page.
func roff(text string) string {
	var escaped strings.Builder
	previous := '\n'
	for _, r := range text {
		switch {
		case r == '\\':
			escaped.WriteString(`\e`)
		case r == '-':
			escaped.WriteString(`\-`)
		case r == '\'':
			escaped.WriteString(`\(aq`)
		case r == '.' && previous == '\n':
			escaped.WriteString(`\&.`)
		case r > unicode.MaxASCII:
			fmt.Fprintf(&escaped, `\[u%04X]`, r)
		default:
			escaped.WriteRune(r)
		}
		previous = r
	}
	return escaped.String()
}
