package pages

import (
	"math"
	"slices"
	"strings"
)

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
	acting    = "Acting"
	recording = "Recording"
	program   = "Program"
	toTheEnd  = math.MaxInt32
)

var bindings []binding

// The help page reads the table, so a plain initializer would be a cycle.
func init() {
	bindings = slices.Concat(movingKeys(), recordingKeys(), workingKeys(), []binding{
		key(program, "Ctrl-L", "repaint", func(a *App) { a.host.Repaint() }),
		key(program, "? F1 h", "this help", (*App).toggleHelp).hinted(either(can[*help], "close", "help")),
		key(program, "q F10 Ctrl-C", "quit", func(a *App) { a.host.Quit() }).hinted(word("quit")),
	})
}

func key(section, keys, help string, do func(*App)) binding {
	return binding{keys: strings.Fields(keys), section: section, help: help, do: do}
}

func (b binding) hinted(hint func(*App) string) binding { b.hint = hint; return b }

func (b binding) in(mode func(*App) bool) binding { b.mode = mode; return b }

func (b binding) only(when func(*App) bool) binding { b.when = when; return b }

func movingKeys() []binding {
	opens := func(a *App) bool { return a.opens() != "" }
	return []binding{
		key(moving, "Up k", "one row", moves(motion{rows: -1})),
		key(moving, "Down j", "", moves(motion{rows: 1})),
		key(moving, "PgUp", "one page", moves(motion{pages: -1})),
		key(moving, "PgDn", "", moves(motion{pages: 1})),
		key(moving, "Home", "to the first row, to the last", moves(motion{rows: -toTheEnd})),
		key(moving, "End G", "", moves(motion{rows: toTheEnd})),
		key(moving, "Enter", "down: process, call sites, objects, history", (*App).open).only(opens).hinted((*App).opens),
		key(moving, "Esc Backspace", "clear the filter, else go back", (*App).back).only((*App).canGoBack).
			hinted(either((*App).filtered, "clear", "back")),
		key(moving, "Right", "as Enter, as Esc", (*App).open).in(live).only(opens),
		key(moving, "Left", "", (*App).back).in(live).only((*App).canGoBack),
	}
}

func recordingKeys() []binding {
	all := []binding{
		key(recording, "Space", "play or pause", steers(Steering{Move: PlayOrPause})).hinted(either((*App).playing, "pause", "play")),
		key(recording, "p", "to the peak of all, or of the open process", (*App).toPeak).hinted(word("peak")),
		key(recording, "f", "to the next failed call, and its process", steers(Steering{Move: ToFailure})).hinted(word("failure")),
		key(recording, ".", "one call on, one back", steers(Steering{Move: Step})).hinted(word("step")),
		key(recording, ",", "", steers(Steering{Move: StepBack})),
		key(recording, "Left", "back or on by a fiftieth", steers(Steering{Move: SeekBy, Share: -0.02})),
		key(recording, "Right", "", steers(Steering{Move: SeekBy, Share: 0.02})),
		key(recording, "0", "to the start, to the end", steers(Steering{Move: SeekTo})),
		key(recording, "$", "", steers(Steering{Move: SeekTo, Share: 1})),
		key(recording, "]", "faster, slower", steers(Steering{Move: Faster})),
		key(recording, "[", "", steers(Steering{Move: Slower})),
	}
	for i := range all {
		all[i] = all[i].in((*App).replaying).only(notHelp)
	}
	return all
}

// workingKeys are in the order in which they get room in the footer.
func workingKeys() []binding {
	tracing := func(a *App) bool { return !a.driversOnly() }
	return []binding{
		key(moving, "Tab", "open the whole stack, and scroll it", func(a *App) { a.page().(stacker).toggleStack() }).
			only(can[stacker]).hinted(word("stack")),
		key(looking, "a", "the findings of all processes, ranked", func(a *App) { a.pages = append(a.pages[:1], &ranking{app: a}) }).
			in(tracing).only(func(a *App) bool { return notHelp(a) && !can[*ranking](a) }).hinted(word("findings")),
		key(lists, "/ F4", "filter processes or call sites", func(a *App) { a.typing = true }).only(can[filterer]).hinted(word("filter")),
		key(lists, "s F6 >", "sort by the next column, by the one before", sorts(1)).only(can[sorter]).hinted(word("sort")),
		key(lists, "S <", "", sorts(-1)).only(can[sorter]),
		key(lists, "I", "invert the order", func(a *App) { a.page().(sorter).order().Invert() }).only(can[sorter]),
		key(lists, "g", "add up by user, job, container or device", func(a *App) { a.overview().nextGrouping() }).
			only(can[*overview]).hinted(word("group")),
		key(acting, "F9 K", "send this process a signal, after asking", (*App).askSignal).in(live).only(hasSubject).hinted(word("kill")),
		key(lists, "t F5", "tree of processes or of calls", func(a *App) { a.page().(brancher).toggleTree() }).
			only(can[brancher]).hinted(word("tree")),
		key(looking, "m", "mark: show only what has come since", (*App).toggleMark).in(tracing).only(notHelp).
			hinted(either(func(a *App) bool { return a.mark > 0 }, "unmark", "mark")),
		key(acting, "d", "trace this process's tensors and hot calls", (*App).deepen).in(live).only(hasSubject).hinted(word("deep")),
		key(lists, "x", "hide or show exited processes", func(a *App) { a.overview().hideExited = !a.overview().hideExited }).
			only(can[*overview]).hinted(either(func(a *App) bool { return a.overview().hideExited }, "show exited", "hide exited")),
		key(looking, "f", "to the process that last ran out of memory", (*App).toAlarm).in(live).only(notHelp),
		key(looking, "Space", "pause the screen; tracing goes on", func(a *App) { a.paused = !a.paused }).in(live).only(notHelp).
			hinted(either(func(a *App) bool { return a.paused }, "resume", "pause")),
		key(acting, "w", "write this process's report to a new file", func(a *App) { a.host.WriteReport(a.data, a.subject()) }).
			only(hasSubject).hinted(word("write report")),
		key(acting, "W", "save a recording of this job for its owner", func(a *App) { a.host.SaveJob(a.data, a.subject()) }).
			only(hasSubject).hinted(word("save job")),
		key(looking, "o", "all live objects of this process", (*App).listObjects).in(tracing).only((*App).canListObjects).
			hinted(word("all objects")),
		key(looking, "+ =", "zoom the graph in, out", func(a *App) { a.zoom(-1) }),
		key(looking, "-", "", func(a *App) { a.zoom(1) }),
	}
}
