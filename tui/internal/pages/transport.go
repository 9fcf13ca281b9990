package pages

import (
	"fmt"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// Playback is where a recording stands.
type Playback struct {
	Begin, Position, End time.Duration
	Playing              bool
	Speed                float64
}

// Move is a way to move through a recording.
type Move uint8

// The moves.
const (
	PlayOrPause Move = iota
	Step
	StepBack
	SeekBy
	SeekTo
	Faster
	Slower
	ToPeak
	ToFailure
)

// Steering is a Move with what it needs.
type Steering struct {
	Move    Move
	Share   float64          // of the recording's length, for a seek
	Process events.ProcessID // whose peak; 0 for the joint one
}

func (a *App) playing() bool { return a.data.Playback.Playing }

func (a *App) toPeak() {
	steering := Steering{Move: ToPeak}
	if len(a.pages) > 1 {
		steering.Process = a.Want().Query.SitesOf
	}
	a.host.Steer(steering)
}

func (a *App) drawTransport(c *canvas.Canvas, area canvas.Rect) {
	p := a.data.Playback
	state := canvas.Muted.Span("‖ paused ")
	if p.Playing {
		state = canvas.Good.Bold("► playing")
	}
	end := preciseClock(p.End)
	left := canvas.Line{state, canvas.Plain(fmt.Sprintf(" %*s ", len(end), preciseClock(p.Position)))}
	right := append(muted(fmt.Sprintf(" %s  %g×  ", end, p.Speed)), canvas.Accent.Bold("← →"), canvas.Muted.Span(" seek"))
	c.Lines(area, spread(left, right, area.Width))

	a.seekBar = canvas.Rect{X: area.X + left.Width(), Y: area.Y, Width: area.Width - left.Width() - right.Width(), Height: 1}
	knob := int(float64(a.seekBar.Width-1) * float64(p.Position-p.Begin) / float64(max(p.End-p.Begin, 1)))
	for x := range a.seekBar.Width {
		glyph, color := "━", canvas.Accent
		if x == knob {
			glyph = "●"
		} else if x > knob {
			glyph, color = "─", canvas.Muted
		}
		c.Set(a.seekBar.X+x, area.Y, glyph, canvas.Style{Fg: color})
	}
}
