package pages

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// alarmLasts is how long a lack of memory stays in the header.
const alarmLasts = 15 * time.Minute

// alarm is a process's latest lack of memory from which it has not recovered.
type alarm struct {
	process *snapshot.Process
	at      time.Duration
}

func lastOutOfMemory(p *snapshot.Process) (at time.Duration, found bool) {
	for i := range p.Failures {
		if f := &p.Failures[i]; f.OutOfMemory && !f.Recovered {
			at, found = max(at, f.Last), true
		}
	}
	return at, found
}

// findAlarms puts the latest first.
func findAlarms(processes []*snapshot.Process) (alarms []alarm) {
	for _, p := range processes {
		if at, found := lastOutOfMemory(p); found {
			alarms = append(alarms, alarm{p, at})
		}
	}
	slices.SortStableFunc(alarms, func(a, b alarm) int { return cmp.Compare(b.at, a.at) })
	return alarms
}

func (a *App) hasFreshAlarm() bool {
	return len(a.alarms) > 0 && a.snapshot().Now-a.alarms[0].at < alarmLasts
}

// alarmLabel is for the header, and gives up the name where room is short.
func (a *App) alarmLabel(width int) canvas.Line {
	latest := a.alarms[0]
	ago := clock(a.snapshot().Now - latest.at)
	label := fmt.Sprintf("OUT OF MEMORY %d %s, %s ago (f)", latest.process.PID, words.ProcessName(&latest.process.Process), ago)
	if canvas.Width(label) > width {
		label = fmt.Sprintf("OOM %d, %s ago (f)", latest.process.PID, ago)
	}
	return canvas.Line{canvas.Danger.Bold(label)}
}

// toAlarm opens the process that last ran out of memory or, from that one's page, the one before.
func (a *App) toAlarm() {
	if len(a.alarms) == 0 {
		a.Tell("", errors.New("no process has run out of memory"))
		return
	}
	next := 0
	if page, open := a.page().(*processPage); open {
		next = slices.IndexFunc(a.alarms, func(shown alarm) bool { return shown.process.ID == page.id }) + 1
	}
	p := a.alarms[next%len(a.alarms)].process
	a.choose(p.ID)
	a.push(newProcessPage(a, p))
}

// choose goes back to the overview, and selects a process there whatever hid it.
func (a *App) choose(id events.ProcessID) {
	a.pages = a.pages[:1]
	o := a.overview()
	o.chosen = id
	if p := a.process(id); p != nil && !o.admits(p) {
		o.match.set("")
		o.hideExited = false
	}
}
