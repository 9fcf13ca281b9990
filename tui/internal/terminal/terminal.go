// Package terminal takes over the user's terminal, and gives it back whatever happens.
package terminal

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/gdamore/tcell/v2"
)

// Open returns the terminal's screen, and the function that restores it.
func Open() (screen tcell.Screen, restore func(), err error) {
	tcell.SetEncodingFallback(tcell.EncodingFallbackASCII)
	if screen, err = tcell.NewScreen(); err != nil {
		return nil, nil, explain(err)
	}
	dismiss := postGuard()
	if err := screen.Init(); err != nil {
		dismiss()
		return nil, nil, explain(err)
	}
	screen.EnableMouse(tcell.MouseButtonEvents)
	return screen, func() {
		screen.Fini()
		dismiss()
	}, nil
}

func explain(err error) error {
	return fmt.Errorf("draw on this terminal (TERM=%s): %w; try TERM=xterm-256color, or `gpumemtop | cat` for the table alone",
		os.Getenv("TERM"), err)
}

// ASCII reports whether the locale is other than UTF-8, as an unset one is.
func ASCII() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return !strings.Contains(locale, "utf-8") && !strings.Contains(locale, "utf8")
}

var keyNames = map[tcell.Key]string{
	tcell.KeyBackspace: "Backspace", tcell.KeyBackspace2: "Backspace",
	tcell.KeyLF: "Enter", tcell.KeyCtrlJ: "Enter", tcell.KeyCtrlH: "Backspace",
}

// Keys names the keys of an event as the key table does. A terminal sends Esc and
// a quick second key just as it sends Alt with that key.
func Keys(event *tcell.EventKey) []string {
	name := cmp.Or(keyNames[event.Key()], tcell.KeyNames[event.Key()])
	if event.Key() == tcell.KeyRune {
		name = strings.Replace(string(event.Rune()), " ", "Space", 1)
	}
	if event.Modifiers()&tcell.ModAlt != 0 {
		return []string{"Esc", name}
	}
	return []string{name}
}
