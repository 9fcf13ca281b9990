// Package safetext keeps names chosen by other people from acting on a terminal.
package safetext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Line writes control characters, invisible formatting and invalid UTF-8 as Go
// escapes, so that the result is one line of visible text.
func Line(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, invisible) {
		return text
	}
	var line strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&line, `\x%02x`, text[0])
		case invisible(r):
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		default:
			line.WriteRune(r)
		}
		text = text[size:]
	}
	return line.String()
}

func invisible(r rune) bool { return !strconv.IsGraphic(r) }
