package pages

import (
	"errors"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

// motion is a move within a page.
type motion struct {
	rows, pages int
	scroll      bool // the window moves too
}

func (m motion) distance(height int) int { return m.rows + m.pages*max(height-1, 1) }

func (m motion) apply(cursor *table.Cursor) {
	if m.scroll || m.pages != 0 {
		cursor.Scroll(m.distance(cursor.Height))
	} else {
		cursor.Move(m.rows)
	}
}

func (a *App) opens() string {
	if p, able := a.page().(opener); able {
		return p.opens()
	}
	return ""
}

func (a *App) open() { a.page().(opener).open() }

func (a *App) canGoBack() bool { return len(a.pages) > 1 || a.filtered() }

func (a *App) back() {
	if a.filtered() {
		a.filter().set("")
		return
	}
	a.pages = a.pages[:len(a.pages)-1]
}

func (a *App) toggleHelp() {
	if can[*help](a) {
		a.back()
		return
	}
	a.push(&help{app: a})
}

func (a *App) toggleMark() {
	if a.mark > 0 {
		a.mark = 0
		return
	}
	// What was made at the snapshot's last instant is not new.
	a.mark = a.snapshot().Now + 1
	processes := &a.overview().table
	processes.SortBy, processes.Inverted = newTitle, false
}

func (a *App) deepen() {
	switch process := a.subject(); {
	case a.host.Deepen == nil:
		a.Tell("", errors.New("only a screen that traces can: run `sudo gpumemtop -p PID`, or start the server with --deep"))
	case process.Exited:
		a.Tell("", errors.New("this process has exited: there is nothing more to trace"))
	default:
		a.host.Deepen(process)
	}
}

func (a *App) canListObjects() bool {
	return hasSubject(a) && !can[*objects](a) && !can[*history](a)
}

func (a *App) listObjects() { a.push(newObjects(a, a.subject().ID, 0, "all live objects")) }

var spans = []time.Duration{
	250 * time.Millisecond, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute,
	30 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// graphSpan is the user's choice, or else the whole of a recording, or else grows
// with the trace up to ten minutes.
func (a *App) graphSpan() time.Duration {
	switch {
	case a.span > 0:
		return a.span
	case a.replaying():
		length, unit := a.data.Playback.End-a.data.Playback.Begin, spans[0]
		for _, larger := range []time.Duration{time.Second, time.Minute, time.Hour} {
			if length > 5*larger {
				unit = larger
			}
		}
		// The first column may begin late, by up to its own width.
		return (length + length/40 + unit).Truncate(unit)
	}
	index, _ := slices.BinarySearch(spans, min(max(a.snapshot().Now, 15*time.Second), 10*time.Minute))
	return spans[index]
}

func (a *App) zoom(direction int) {
	index, listed := slices.BinarySearch(spans, a.graphSpan())
	if listed || direction < 0 {
		index += direction
	}
	a.span = spans[max(min(index, len(spans)-1), 0)]
}
