package pages

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// binding is a row of the key table, from which the footer and the help are made.
type binding struct {
	keys    []string
	section string
	// help is empty where the row before speaks for this one too.
	help string
	// hint is the key's word in the footer, or nil. Earlier rows get the room first.
	hint func(*App) string
	// mode, if set, says whether the key exists on this screen; when, whether it applies now.
	mode, when func(*App) bool
	do         func(*App)
}

func (b binding) exists(a *App) bool { return b.mode == nil || b.mode(a) }

func (b binding) offered(a *App) bool { return b.exists(a) && (b.when == nil || b.when(a)) }

// The abilities that a page may have.
type (
	opener interface {
		// opens says what Enter leads to, or "" if nothing.
		opens() string
		open()
	}
	sorter   interface{ order() order }
	filterer interface{ filter() *filter }
	brancher interface{ toggleTree() }
	stacker  interface{ toggleStack() }
	clicker  interface {
		// click reports whether it selected a row.
		click(x, y int) bool
	}
)

// order is a table's order.
type order interface {
	NextSort(direction int)
	Invert()
}

func can[Ability any](a *App) bool {
	_, able := a.page().(Ability)
	return able
}

// Key acts on a key: a character, or a name as the help writes it.
func (a *App) Key(key string) {
	a.touched, a.message = true, nil
	if a.prompt != nil {
		a.promptKey(key)
		return
	}
	if a.typing && a.typeKey(key) {
		return
	}
	for _, b := range bindings {
		if slices.Contains(b.keys, key) && b.offered(a) {
			b.do(a)
			return
		}
	}
}

// Click acts on a click. A double one opens the row that it selects.
func (a *App) Click(x, y int, double bool) {
	a.touched, a.message, a.typing = true, nil, false
	if a.prompt != nil {
		a.prompt = nil
		return
	}
	if p, able := a.page().(clicker); able && p.click(x, y) {
		if double && a.opens() != "" {
			a.open()
		}
		return
	}
	if a.replaying() && a.seekBar.Contains(x, y) {
		a.host.Steer(Steering{Move: SeekTo, Share: float64(x-a.seekBar.X) / float64(max(a.seekBar.Width-1, 1))})
	}
	if index := slices.IndexFunc(a.buttons, func(b button) bool { return b.area.Contains(x, y) }); index >= 0 {
		// The footer is made anew at the next drawing; until then it may be out of date.
		do := a.buttons[index].do
		a.buttons = nil
		do(a)
	}
}

// Wheel scrolls by some rows.
func (a *App) Wheel(rows int) {
	a.touched = true
	a.page().move(motion{rows: rows, scroll: true})
}

var selectedStyle = canvas.Style{Fg: canvas.OnBand, Bg: canvas.Highlight, Bold: true}
