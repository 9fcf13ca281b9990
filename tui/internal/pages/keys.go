package pages

import (
	"math"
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

func word(text string) func(*App) string { return func(*App) string { return text } }

func either(condition func(*App) bool, yes, no string) func(*App) string {
	return func(a *App) string {
		if condition(a) {
			return yes
		}
		return no
	}
}

func moves(m motion) func(*App) { return func(a *App) { a.page().move(m) } }

func steers(s Steering) func(*App) { return func(a *App) { a.host.Steer(s) } }

func sorts(direction int) func(*App) {
	return func(a *App) { a.page().(sorter).order().NextSort(direction) }
}

func live(a *App) bool       { return !a.replaying() }
func hasSubject(a *App) bool { return !can[*help](a) && a.subject() != nil }
func notHelp(a *App) bool    { return !can[*help](a) }

const (
	moving    = "Moving"
	lists     = "Lists"
	looking   = "Looking"
	recording = "Recording"
	program   = "Program"
	toTheEnd  = math.MaxInt32
)

var bindings []binding

// The help page reads the table, so a plain initializer would be a cycle.
func init() {
	replaying := (*App).replaying
	bindings = []binding{
		{keys: []string{"Up", "k"}, section: moving, help: "one row", do: moves(motion{rows: -1})},
		{keys: []string{"Down", "j"}, section: moving, do: moves(motion{rows: 1})},
		{keys: []string{"PgUp"}, section: moving, help: "one page", do: moves(motion{pages: -1})},
		{keys: []string{"PgDn"}, section: moving, do: moves(motion{pages: 1})},
		{keys: []string{"Home"}, section: moving, help: "to the first row, to the last", do: moves(motion{rows: -toTheEnd})},
		{keys: []string{"End", "G"}, section: moving, do: moves(motion{rows: toTheEnd})},
		{keys: []string{"Enter"}, section: moving, help: "down: process, call sites, objects, history", hint: (*App).opens, when: func(a *App) bool { return a.opens() != "" }, do: (*App).open},
		{keys: []string{"Esc", "Backspace"}, section: moving, help: "clear the filter, else go back", hint: either((*App).filtered, "clear", "back"), when: (*App).canGoBack, do: (*App).back},
		{keys: []string{"Right"}, section: moving, help: "as Enter, as Esc", mode: live, when: func(a *App) bool { return a.opens() != "" }, do: (*App).open},
		{keys: []string{"Left"}, section: moving, mode: live, when: (*App).canGoBack, do: (*App).back},

		{keys: []string{"Space"}, section: recording, help: "play or pause", mode: replaying, hint: either((*App).playing, "pause", "play"), when: notHelp, do: steers(Steering{Move: PlayOrPause})},
		{keys: []string{"p"}, section: recording, help: "to the peak of all, or of the open process", mode: replaying, hint: word("peak"), when: notHelp, do: (*App).toPeak},
		{keys: []string{"f"}, section: recording, help: "to the next failed call", mode: replaying, hint: word("failure"), when: notHelp, do: steers(Steering{Move: ToFailure})},
		{keys: []string{"."}, section: recording, help: "one call on, one back", mode: replaying, hint: word("step"), when: notHelp, do: steers(Steering{Move: Step})},
		{keys: []string{","}, section: recording, mode: replaying, when: notHelp, do: steers(Steering{Move: StepBack})},
		{keys: []string{"Left"}, section: recording, help: "back or on by a fiftieth", mode: replaying, do: steers(Steering{Move: SeekBy, Share: -0.02})},
		{keys: []string{"Right"}, section: recording, mode: replaying, do: steers(Steering{Move: SeekBy, Share: 0.02})},
		{keys: []string{"0"}, section: recording, help: "to the start, to the end", mode: replaying, do: steers(Steering{Move: SeekTo})},
		{keys: []string{"$"}, section: recording, mode: replaying, do: steers(Steering{Move: SeekTo, Share: 1})},
		{keys: []string{"]"}, section: recording, help: "faster, slower", mode: replaying, do: steers(Steering{Move: Faster})},
		{keys: []string{"["}, section: recording, mode: replaying, do: steers(Steering{Move: Slower})},

		{keys: []string{"Tab"}, section: moving, help: "open the whole stack, and scroll it", hint: word("stack"), when: can[stacker], do: func(a *App) { a.page().(stacker).toggleStack() }},
		{keys: []string{"/", "F4"}, section: lists, help: "filter processes or call sites", hint: word("filter"), when: can[filterer], do: func(a *App) { a.typing = true }},
		{keys: []string{"s", "F6", ">"}, section: lists, help: "sort by the next column, by the one before", hint: word("sort"), when: can[sorter], do: sorts(1)},
		{keys: []string{"S", "<"}, section: lists, when: can[sorter], do: sorts(-1)},
		{keys: []string{"I"}, section: lists, help: "invert the order", when: can[sorter], do: func(a *App) { a.page().(sorter).order().Invert() }},
		{keys: []string{"t", "F5"}, section: lists, help: "tree of processes or of calls", hint: word("tree"), when: can[brancher], do: func(a *App) { a.page().(brancher).toggleTree() }},
		{keys: []string{"m"}, section: looking, help: "mark: show only what has come since", hint: either(func(a *App) bool { return a.mark > 0 }, "unmark", "mark"), when: notHelp, do: (*App).toggleMark},
		{keys: []string{"g"}, section: lists, help: "group by user, container or device", hint: word("group"), when: can[*overview], do: func(a *App) { a.page().(*overview).nextGrouping() }},
		{keys: []string{"Space"}, section: looking, help: "pause the screen; tracing goes on", mode: live, hint: either(func(a *App) bool { return a.paused }, "resume", "pause"), when: notHelp, do: func(a *App) { a.paused = !a.paused }},
		{keys: []string{"w"}, section: looking, help: "write this process's report to a new file", hint: word("write report"), when: hasSubject, do: func(a *App) { a.host.WriteReport(a.data, a.subject()) }},
		{keys: []string{"d"}, section: looking, help: "trace this process's events, signals, streams", mode: live, hint: word("deep"), when: hasSubject, do: (*App).deepen},
		{keys: []string{"o"}, section: looking, help: "all live objects of this process", hint: word("all objects"), when: (*App).canListObjects, do: (*App).listObjects},
		{keys: []string{"+", "="}, section: looking, help: "zoom the graph in, out", do: func(a *App) { a.zoom(-1) }},
		{keys: []string{"-"}, section: looking, do: func(a *App) { a.zoom(1) }},

		{keys: []string{"Ctrl-L"}, section: program, help: "repaint", do: func(a *App) { a.host.Repaint() }},
		{keys: []string{"?", "F1", "h"}, section: program, help: "this help", hint: either(can[*help], "close", "help"), do: (*App).toggleHelp},
		{keys: []string{"q", "F10", "Ctrl-C"}, section: program, help: "quit", hint: word("quit"), do: func(a *App) { a.host.Quit() }},
	}
}

// Key acts on a key: a character, or a name as the help writes it.
func (a *App) Key(key string) {
	a.touched, a.message = true, nil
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
