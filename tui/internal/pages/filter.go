package pages

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// filter keeps the rows that hold each of its words, in any case.
type filter struct {
	text  string
	words []string
}

const maxFilterBytes = 200

func (f *filter) set(text string) { f.text, f.words = text, strings.Fields(strings.ToLower(text)) }

// admits calls fields only if there is something to look for.
func (f *filter) admits(fields func() []string) bool {
	if len(f.words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join(fields(), " "))
	return !slices.ContainsFunc(f.words, func(word string) bool { return !strings.Contains(text, word) })
}

// label follows a list's count of rows.
func (f *filter) label() canvas.Line {
	if f.text == "" {
		return nil
	}
	return canvas.Line{canvas.Muted.Span(" matching "), canvas.Warning.Bold(f.text)}
}

func (a *App) filter() *filter { return a.page().(filterer).filter() }

func (a *App) filtered() bool { return can[filterer](a) && a.filter().text != "" }

// typeKey edits the filter. It leaves keys that move or quit to the key table.
func (a *App) typeKey(key string) (taken bool) {
	f := a.filter()
	switch key {
	case "Up", "Down", "PgUp", "PgDn", "Home", "End", "Ctrl-C", "F10":
		return false
	case "Enter":
		a.typing = false
	case "Esc":
		a.typing = false
		f.set("")
	case "Ctrl-U":
		f.set("")
	case "Backspace":
		_, size := utf8.DecodeLastRuneInString(f.text)
		f.set(f.text[:len(f.text)-size])
	case "Space":
		return a.typeKey(" ")
	default:
		if utf8.RuneCountInString(key) == 1 && len(f.text) < maxFilterBytes {
			f.set(f.text + key)
		}
	}
	return true
}
