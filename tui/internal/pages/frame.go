package pages

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// callRate follows the number of calls a second.
type callRate struct {
	at        time.Duration
	calls     uint64
	perSecond float64
	known     bool
}

func (r *callRate) observe(s *snapshot.Snapshot) {
	// The trace's clock moves in ticks, so a second may read a little short.
	const window = 700 * time.Millisecond
	switch elapsed := s.Now - r.at; {
	case elapsed < 0 || s.Calls < r.calls:
		*r = callRate{at: s.Now, calls: s.Calls}
	case elapsed >= window:
		*r = callRate{s.Now, s.Calls, float64(s.Calls-r.calls) / elapsed.Seconds(), true}
	}
}

func (a *App) drawHeader(c *canvas.Canvas, area canvas.Rect) {
	s := a.snapshot()
	var right canvas.Line
	if a.paused {
		right = append(right, canvas.Span{Text: " PAUSED (Space) ", Style: selectedStyle}, canvas.Spaces(2))
	}
	if a.mark > 0 {
		right = append(right, canvas.Warning.Bold("since mark at "+clock(a.mark)), canvas.Spaces(2))
	}
	switch {
	case a.hasFreshAlarm():
		const leftWidth = 36
		right = append(append(right, a.alarmLabel(area.Width-leftWidth-right.Width())...), canvas.Spaces(min(int(s.LostEvents), 1)*2))
	case a.driversOnly():
	case a.replaying():
		right = append(right, canvas.Muted.Span(count(s.Calls)+" calls  "))
	case a.rate.known && !a.paused && a.ended == "":
		right = append(right, canvas.Muted.Span(callsPerSecond(a.rate.perSecond)+" calls/s  "))
	}
	if s.LostEvents > 0 {
		right = append(right, canvas.Danger.Bold("LOST "+count(s.LostEvents)+" events"))
	} else if !a.driversOnly() && !a.hasFreshAlarm() {
		right = append(right, canvas.Muted.Span("lost 0"))
	}

	left := canvas.Line{canvas.Accent.Bold("gpumemtop  "), canvas.Plain(a.setting.Origin)}
	if a.ended != "" {
		left[1] = canvas.Warning.Bold("ended")
	} else if !a.replaying() {
		left = append(left, canvas.Plain(" "+clock(s.Now)))
	}
	left = append(left, canvas.Muted.Span("  "+s.Start.Host))
	c.Lines(area.Inset(), spread(left, right, area.Width-2))
}

func callsPerSecond(rate float64) string {
	if rate > 0 && rate < 1 {
		return fmt.Sprintf("%.1f", rate)
	}
	return count(uint64(rate + 0.5))
}

// spread puts two lines at the ends of one; the left gives way.
func spread(left, right canvas.Line, width int) canvas.Line {
	room := max(width-right.Width()-1, 0)
	return append(left.Left(room), right.Right(width-room)...)
}

// trail shows the way down to the page in view. The first steps give way.
func (a *App) trail(width int) canvas.Line {
	line := canvas.Line{canvas.Bold(a.page().title())}.Clip(width - len("processes > "))
	for _, p := range slices.Backward(a.pages[:len(a.pages)-1]) {
		step := append(canvas.Line{canvas.Muted.Span(p.title())}.Clip(max(width/3, 20)), canvas.Muted.Span(" › "))
		if line.Width()+step.Width() > width {
			break
		}
		line = append(step, line...)
	}
	return line
}

// button is a stretch of the footer that a click can press.
type button struct {
	area canvas.Rect
	do   func(*App)
}

func (a *App) drawFooter(c *canvas.Canvas, area canvas.Rect) {
	a.buttons = a.buttons[:0]
	area = area.Inset()
	if a.typing {
		prompt := canvas.Line{canvas.Accent.Bold("Filter: "), canvas.Plain(a.filter().text), {Text: " ", Style: selectedStyle}}
		c.Lines(area, spread(prompt, append(hint("Enter", "keep"), hint("Esc", "clear")...), area.Width))
		return
	}
	var offered []binding
	for _, b := range bindings {
		if b.hint != nil && b.offered(a) {
			offered = append(offered, b)
		}
	}
	// Help and quit end the table, and are always shown.
	for footerWidth(a, offered) > area.Width+2 && len(offered) > 2 {
		offered = slices.Delete(offered, len(offered)-3, len(offered)-2)
	}
	x := area.X
	for _, b := range offered {
		line := hint(b.keys[0], b.hint(a))
		c.Put(x, area.Y, line.Width()+1, line[:2])
		a.buttons = append(a.buttons, button{canvas.Rect{X: x, Y: area.Y, Width: line.Width() - 1, Height: 1}, b.do})
		x += line.Width()
	}
}

func hint(key, label string) canvas.Line {
	return canvas.Line{canvas.Accent.Bold(key), canvas.Plain(" " + label), canvas.Spaces(2)}
}

func footerWidth(a *App, offered []binding) (width int) {
	for _, b := range offered {
		width += hint(b.keys[0], b.hint(a)).Width()
	}
	return width
}
