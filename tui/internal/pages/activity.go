package pages

import (
	"fmt"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

const (
	// shortIdle is longer than the drivers' samples are apart, so that a busy process does not flicker.
	shortIdle = 5 * time.Second
	longIdle  = 10 * time.Minute
)

func isLongIdle(p *snapshot.Process) bool { return p.IdleFor != nil && *p.IdleFor >= longIdle }

// isBusy needs a sign of work. A process that has only just come under watch has none either way.
func isBusy(s *snapshot.Snapshot, p *snapshot.Process) bool {
	return p.Utilisation != nil && *p.Utilisation > 0 || p.LastActiveAt != nil && s.Now-*p.LastActiveAt < shortIdle
}

func (o *overview) activityColumns() (all []holderColumn) {
	s := o.app.snapshot()
	if o.some(func(p *snapshot.Process) bool { return p.Utilisation != nil }) {
		all = append(all, runningColumn("GPU%", 5, keepUtilisation,
			func(p *snapshot.Process) *uint8 { return p.Utilisation }, utilisationSpan))
	}
	if o.some(func(p *snapshot.Process) bool { return p.IdleFor != nil && !p.Exited }) {
		idleFor := func(p *snapshot.Process) *time.Duration {
			if isBusy(s, p) {
				return new(time.Duration(0))
			}
			return p.IdleFor
		}
		all = append(all, runningColumn("IDLE", 7, keepIdle, idleFor, func(p *snapshot.Process) canvas.Span { return idleSpan(s, p) }))
	}
	if o.some(func(p *snapshot.Process) bool { return !p.Started.IsZero() }) {
		ageOf := func(p *snapshot.Process) *time.Duration { return age(s, p) }
		all = append(all, runningColumn("AGE", 6, keepAge, ageOf,
			func(p *snapshot.Process) canvas.Span { return canvas.Plain(clock(*ageOf(p))) }))
	}
	return all
}

// runningColumn has a value that only a running process has, and that may be unknown.
func runningColumn[T uint8 | time.Duration](
	title string, width, spare int, value func(*snapshot.Process) *T, write func(*snapshot.Process) canvas.Span,
) holderColumn {
	return holderColumn{
		Title: title, Width: width, Right: true, Spare: spare, Descending: true,
		Compare: by(ofProcess(func(p *snapshot.Process) int64 {
			if known := value(p); known != nil {
				return int64(*known) + 1
			}
			return 0
		})),
		Cell: func(h *holder, _ int) canvas.Line {
			switch {
			case h.process == nil || h.exited():
				return h.blank()
			case value(h.process) == nil:
				return muted(words.Unknown)
			}
			return canvas.Line{write(h.process)}
		},
	}
}

func utilisationSpan(p *snapshot.Process) canvas.Span {
	if *p.Utilisation == 0 {
		return canvas.Muted.Span("0")
	}
	return canvas.Plain(fmt.Sprint(*p.Utilisation))
}

func idleSpan(s *snapshot.Snapshot, p *snapshot.Process) canvas.Span {
	if isBusy(s, p) {
		return canvas.Good.Span("busy")
	}
	idle := clock(*p.IdleFor)
	if p.LastActiveAt == nil { // its last work was not seen
		idle = words.Mark(snapshot.LowerBound) + idle
	}
	if isLongIdle(p) {
		return canvas.Warning.Bold(idle)
	}
	return canvas.Plain(idle)
}

func age(s *snapshot.Snapshot, p *snapshot.Process) *time.Duration {
	if p.Started.IsZero() {
		return nil
	}
	return new(s.Start.Time.Add(s.Now).Sub(p.Started))
}

// activity is empty for a process that has exited.
func activity(s *snapshot.Snapshot, p *snapshot.Process) string {
	switch {
	case p.Exited:
		return ""
	case isBusy(s, p) && p.Utilisation != nil && *p.Utilisation > 0:
		return fmt.Sprintf("busy, %d%% of the time", *p.Utilisation)
	case isBusy(s, p):
		return "busy"
	case p.IdleFor == nil:
		return "not known: it may be working unseen"
	case p.LastActiveAt == nil:
		return "idle for " + clock(*p.IdleFor) + " or more"
	}
	return "idle since " + s.Start.Time.Add(*p.LastActiveAt).Local().Format(time.DateTime) + ", for " + clock(*p.IdleFor)
}
