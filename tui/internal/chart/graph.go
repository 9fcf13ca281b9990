package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// Series is a timeline with its name.
type Series struct {
	Name     string
	Timeline snapshot.Timeline
}

// Graph shows one series in front of another.
type Graph struct {
	Front, Back Series
	Now, Span   time.Duration
	Mark        time.Duration // 0 for none
	// Capacity, if not 0, ends the scale: a runtime may grant more than it has, and
	// one such spike would flatten all else.
	Capacity uint64
}

const (
	labelWidth = 5
	// Frame is the number of rows that the legend and the time axis take.
	Frame = 2
)

// Draw fills an area with the legend, the plot and the time axis.
func (g Graph) Draw(c *canvas.Canvas, area canvas.Rect) {
	if area.Height <= Frame || area.Width < 4*labelWidth {
		return
	}
	if rows := area.Height - Frame; rows > 4 && rows%2 == 1 {
		area.CutTop(1) // so that the middle of the scale is a round size
	}
	legend, axis := area.CutTop(1), area.CutBottom(1)
	plot := canvas.Rect{X: area.X + labelWidth + 1, Y: area.Y, Width: area.Width - labelWidth - 1, Height: area.Height}
	window := Window{Now: g.Now, Span: g.Span, Columns: plot.Width}
	front, back := window.Highs(g.Front.Timeline), window.Highs(g.Back.Timeline)
	highest := max(slices.Max(front), slices.Max(back))
	if g.Capacity > 0 {
		highest = min(highest, g.Capacity)
	}
	top := ceiling(highest)

	drawScale(c, area, top)
	if mark := window.column(g.Mark); g.Mark > 0 && mark >= 0 {
		for y := range plot.Height {
			c.Set(plot.X+mark, plot.Y+y, "┊", canvas.Style{Fg: canvas.Warning})
		}
		defer c.Set(plot.X+mark, axis.Y, "▲", canvas.Style{Fg: canvas.Warning})
	}
	for x := range plot.Width {
		drawColumn(c, plot, x, scaled(front[x], top, 8*plot.Height), scaled(back[x], top, 8*plot.Height))
		if max(front[x], back[x]) > top {
			c.Set(plot.X+x, plot.Y, "↑", canvas.Style{Fg: canvas.Warning, Bold: true})
		}
	}
	g.drawLegend(c, canvas.Rect{X: plot.X, Y: legend.Y, Width: plot.Width, Height: 1})
	drawTimeAxis(c, plot.X, axis.Y, window)
}

var roundSizes = []uint64{1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 100, 128, 160, 200, 256, 320, 400, 512, 640, 800}

// ceiling returns a round size at or above n, whose half is round too.
func ceiling(n uint64) uint64 {
	for unit := uint64(1); unit <= 1<<50; unit <<= 10 {
		for _, round := range roundSizes {
			if round*unit >= n {
				return round * unit
			}
		}
	}
	return math.MaxUint64
}

func drawScale(c *canvas.Canvas, area canvas.Rect, top uint64) {
	for y := range area.Height {
		label, tick := "", "│"
		if y == 0 && top > 1 {
			label, tick = units.Short(top), "┤"
		} else if y == area.Height/2 && area.Height >= 4 && top > 1 {
			label, tick = units.Short(top/2), "┤"
		}
		label = strings.Replace(label, ".0", "", 1)
		c.Put(area.X, area.Y+y, labelWidth+1, canvas.Line{canvas.Muted.Span(label + tick)}.Right(labelWidth+1))
	}
}

// drawColumn takes heights in eighths of a row.
func drawColumn(c *canvas.Canvas, plot canvas.Rect, x, front, back int) {
	for y := plot.Y + plot.Height - 1; front > 0 || back > 0; y, front, back = y-1, front-8, back-8 {
		glyph, style := columnCell(min(max(front, 0), 8), min(max(back, 0), 8), c.Theme.Plain())
		c.Set(plot.X+x, y, glyph, style)
	}
}

// columnCell has only two colours. Where both series end within it, it keeps the
// outline true and takes the colour of the larger part.
func columnCell(front, back int, plain bool) (string, canvas.Style) {
	switch {
	case front >= back:
		return eighths[front], canvas.Style{Fg: canvas.Accent}
	case back == 8 && front > 0 && !plain:
		return eighths[front], canvas.Style{Fg: canvas.Accent, Bg: canvas.Backdrop}
	case 2*front >= back:
		return eighths[back], canvas.Style{Fg: canvas.Accent}
	case !plain:
		return eighths[back], canvas.Style{Fg: canvas.Backdrop}
	case back < 4:
		return "·", canvas.Style{Fg: canvas.Backdrop}
	}
	return "░", canvas.Style{Fg: canvas.Backdrop}
}

func (g Graph) drawLegend(c *canvas.Canvas, area canvas.Rect) {
	span := canvas.Line{canvas.Muted.Span("last " + Round(g.Span) + "  "), canvas.Accent.Bold("+ -"), canvas.Muted.Span(" zoom")}
	var legend canvas.Line
	if len(g.Back.Timeline) > 0 {
		swatch := "■ "
		if c.Theme.Plain() {
			swatch = "░ "
		}
		legend = canvas.Line{canvas.Backdrop.Span(swatch), canvas.Muted.Span(g.Back.Name + "  ")}
	}
	if len(g.Front.Timeline) > 0 {
		legend = append(legend, canvas.Accent.Span("■ "), canvas.Muted.Span(g.Front.Name))
	}
	c.Lines(area, append(legend.Left(area.Width-span.Width()-3), span.Right(span.Width()+3)...))
}

var tickSteps = []time.Duration{
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

func drawTimeAxis(c *canvas.Canvas, x, y int, window Window) {
	const columnsPerTick = 11
	c.Put(x-2, y, window.Columns+2, canvas.Line{canvas.Muted.Span("0└" + strings.Repeat("─", window.Columns-4) + " now")})
	index := slices.IndexFunc(tickSteps, func(tick time.Duration) bool { return tick >= columnsPerTick*window.step() })
	if index < 0 {
		return
	}
	for ago := tickSteps[index]; ago < window.Span; ago += tickSteps[index] {
		label := " -" + Round(ago) + " "
		if column := window.Columns - 1 - int(ago/window.step()) - len(label)/2; column > 0 {
			c.Put(x+column, y, len(label), canvas.Line{canvas.Muted.Span(label)})
		}
	}
}

// Round writes a round time without the parts that are 0: "2m", "1h30m".
func Round(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}
