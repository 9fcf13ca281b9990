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

func (o *overview) activityColumns() (all []holderColumn) {
	if o.some(func(p *snapshot.Process) bool { return p.Utilisation != nil }) {
		all = append(all, runningColumn("GPU%", 5, keepUtilisation, func(p *snapshot.Process) *uint8 { return p.Utilisation }, utilisationSpan))
	}
	if o.some(func(p *snapshot.Process) bool { return p.IdleFor != nil && !p.Exited }) {
		all = append(all, runningColumn("IDLE", 6, keepIdle, func(p *snapshot.Process) *time.Duration { return p.IdleFor }, idleSpan))
	}
	if o.some(func(p *snapshot.Process) bool { return !p.Started.IsZero() }) {
		s := o.app.snapshot()
		ageOf := func(p *snapshot.Process) *time.Duration { return age(s, p) }
		all = append(all, runningColumn("AGE", 6, keepAge, ageOf, func(d time.Duration) canvas.Span { return canvas.Plain(clock(d)) }))
	}
	return all
}

// runningColumn has a value that only a running process has, and that may be unknown.
func runningColumn[T uint8 | time.Duration](
	title string, width, spare int, value func(*snapshot.Process) *T, write func(T) canvas.Span,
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
			return canvas.Line{write(*value(h.process))}
		},
	}
}

func utilisationSpan(percent uint8) canvas.Span {
	if percent == 0 {
		return canvas.Muted.Span("0")
	}
	return canvas.Plain(fmt.Sprint(percent))
}

func idleSpan(idle time.Duration) canvas.Span {
	switch {
	case idle < shortIdle:
		return canvas.Good.Span("busy")
	case idle < longIdle:
		return canvas.Plain(clock(idle))
	}
	return canvas.Warning.Bold(clock(idle))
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
	case p.IdleFor == nil:
		return "not known: it may be working unseen"
	case *p.IdleFor < shortIdle && p.Utilisation != nil:
		return fmt.Sprintf("busy, %d%% of the time", *p.Utilisation)
	case *p.IdleFor < shortIdle:
		return "busy"
	case p.LastActiveAt == nil:
		return "idle for " + clock(*p.IdleFor) + " or more"
	}
	return "idle since " + s.Start.Time.Add(*p.LastActiveAt).Local().Format(time.DateTime) + ", for " + clock(*p.IdleFor)
}
