package chart

import (
	"math"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// Sparkline returns a timeline's shape in one row, from its lowest value to its
// highest. It stops short of a full block, so that neighbouring rows do not merge.
func Sparkline(timeline snapshot.Timeline, window Window) string {
	const steps = 5
	highs := window.Highs(timeline)
	low, top := uint64(math.MaxUint64), uint64(0)
	for _, high := range highs {
		if high > 0 {
			low, top = min(low, high), max(top, high)
		}
	}
	// A ripple is not drawn as a mountain.
	extent := max(top-low, top/20)
	var line strings.Builder
	for _, high := range highs {
		if high == 0 {
			line.WriteString(eighths[0])
		} else {
			line.WriteString(eighths[1+scaled(high-low, extent, steps)])
		}
	}
	return line.String()
}

// Part is a stretch of a bar.
type Part struct {
	Amount uint64
	Glyph  string
	Color  canvas.Color
}

// Bar lays parts end to end out of a total. A part that is not 0 always shows,
// unless the bar is already full.
func Bar(width int, total uint64, rest string, parts ...Part) canvas.Line {
	var bar canvas.Line
	var sum uint64
	drawn := 0
	for _, part := range parts {
		if part.Amount == 0 || total == 0 {
			continue
		}
		sum += part.Amount
		end := min(max(scaled(sum, total, width), drawn+1), width)
		bar = append(bar, part.Color.Span(strings.Repeat(part.Glyph, max(end-drawn, 0))))
		drawn = end
	}
	return append(bar, canvas.Muted.Span(strings.Repeat(rest, max(width-drawn, 0))))
}
