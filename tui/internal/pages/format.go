package pages

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/units"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// figure is a number with how far it can be trusted. The zero value is unknown.
type figure struct {
	value     uint64
	known     bool
	certainty snapshot.Certainty
}

func exact(value uint64) figure { return figure{value: value, known: true} }

// traced returns one of a process's figures.
func traced(p *snapshot.Process, value uint64) figure {
	if !p.Traced {
		return figure{}
	}
	return figure{value, true, p.Certainty}
}

// sinceMark returns a figure of what came after the mark, which a late attach cannot spoil.
func sinceMark(p *snapshot.Process, value uint64) figure {
	f := traced(p, value)
	if len(p.Gaps) == 1 && p.Gaps[0].Kind == events.GapLateAttach && f.certainty == snapshot.LowerBound {
		f.certainty = snapshot.Exact
	}
	return f
}

func optional(value *uint64) figure {
	if value == nil {
		return figure{}
	}
	return exact(*value)
}

// plus is a lower bound where only one of the two is known.
func (f figure) plus(other figure) figure {
	sum := figure{f.value + other.value, f.known || other.known, max(f.certainty, other.certainty)}
	if f.known != other.known {
		sum.certainty = max(sum.certainty, snapshot.LowerBound)
	}
	return sum
}

func (f figure) span(format func(uint64) string) canvas.Span {
	switch {
	case !f.known:
		return canvas.Muted.Span(words.Unknown)
	case f.certainty != snapshot.Exact:
		return canvas.Warning.Span(words.Mark(f.certainty) + format(f.value))
	}
	return canvas.Plain(format(f.value))
}

func (f figure) size() canvas.Line { return canvas.Line{f.span(size)} }

func (f figure) count() canvas.Line { return canvas.Line{f.span(count)} }

func text(s string) canvas.Line { return canvas.Line{canvas.Plain(s)} }

func muted(s string) canvas.Line { return canvas.Line{canvas.Muted.Span(s)} }

// none stands where a column does not apply.
var none = muted("–")

func size(n uint64) string {
	if n == 0 {
		return "0"
	}
	return units.Short(n)
}

// signed writes a change in bytes.
func signed(change float64, format func(uint64) string) string {
	amount := uint64(min(math.Abs(change)+0.5, math.MaxInt64))
	switch {
	case amount == 0:
		return format(0)
	case change < 0:
		return "-" + format(amount)
	}
	return "+" + format(amount)
}

// change writes a difference from a traced figure, which is in doubt if that is.
func change(bytes float64, certainty snapshot.Certainty) canvas.Span {
	if certainty == snapshot.Doubtful {
		return canvas.Warning.Span(words.Mark(certainty) + signed(bytes, size))
	}
	return canvas.Plain(signed(bytes, size))
}

// count writes a number in at most five columns.
func count(n uint64) string {
	if n < 100_000 {
		return strconv.FormatUint(n, 10)
	}
	value, unit := float64(n)/1000, 0
	for ; value >= 999.5; unit++ {
		value /= 1000
	}
	if value >= 99.95 {
		return fmt.Sprintf("%.0f%c", value, "kMGTPE"[unit])
	}
	return fmt.Sprintf("%.1f%c", value, "kMGTPE"[unit])
}

// clock writes a time with its two largest units: "45s", "12m04s", "3h07m".
func clock(d time.Duration) string {
	seconds := max(d, 0) / time.Second
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", seconds)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds/60%60)
	}
	return fmt.Sprintf("%dd%02dh", seconds/86400, seconds/3600%24)
}

// preciseClock writes a time to the millisecond: "4.250s", "12m04.250s".
func preciseClock(d time.Duration) string {
	minutes, rest := d/time.Minute, (d % time.Minute).Truncate(time.Millisecond).Seconds()
	switch {
	case minutes == 0:
		return fmt.Sprintf("%.3fs", rest)
	case minutes < 60:
		return fmt.Sprintf("%dm%06.3fs", minutes, rest)
	}
	return fmt.Sprintf("%dh%02dm%06.3fs", minutes/60, minutes%60, rest)
}

// command is a process's command line without the program's folder.
func command(p *snapshot.Process) string {
	return commandLine(p, func(argument string) string { return argument })
}

// briefCommand leaves out the folders of the arguments too.
func briefCommand(p *snapshot.Process) string { return commandLine(p, withoutFolder) }

func withoutFolder(word string) string {
	if strings.ContainsAny(word, " =:") || !strings.Contains(word, "/") {
		return word
	}
	return path.Base(word)
}

func commandLine(p *snapshot.Process, write func(argument string) string) string {
	if len(p.Command) == 0 || p.Command[0] == "" {
		return cmp.Or(p.Name, "?")
	}
	// No screen is wider, and some command lines are megabytes long.
	const enough = 500
	line := withoutFolder(p.Command[0])
	for _, argument := range p.Command[1:] {
		if len(line) >= enough {
			break
		}
		line += " " + write(argument[:min(len(argument), enough)])
	}
	return line[:min(len(line), enough)]
}

func processTitle(p *snapshot.Process) string { return fmt.Sprintf("%d %s", p.PID, briefCommand(p)) }

// frameFunction names a frame's function or, failing that, its address.
func frameFunction(f events.Frame) string {
	if f.Function != "" {
		return f.Function
	}
	if f.Module == "" {
		return "?"
	}
	return fmt.Sprintf("%s+%#x", path.Base(f.Module), f.Offset)
}

// framePlace says where a named function lies, with its source's folders or without.
func framePlace(f events.Frame, folders bool) string {
	place := f.File
	switch {
	case place == "" && f.Function != "" && f.Module != "":
		place = path.Base(f.Module)
	case place != "" && !folders:
		place = path.Base(place)
	}
	if f.File != "" && f.Line > 0 {
		place += ":" + strconv.Itoa(f.Line)
	}
	return place
}

// frameLine shortens a frame as findings do, and keeps the place in sight however
// long the function's name still is.
func frameLine(f events.Frame, width int) canvas.Line {
	place := framePlace(f, false)
	function, named := strings.CutSuffix(origin.Describe(f), " ("+place+")")
	if !named {
		return text(cmp.Or(function, words.Unknown))
	}
	tail := muted(" " + place)
	return append(text(function).Clip(max(width-tail.Width(), width/3)), tail...)
}

// where is the user's own line in a stack, or else the stack's innermost frame.
func where(own events.Frame, stack events.Stack, width int) canvas.Line {
	switch {
	case own != events.Frame{}:
		return frameLine(own, width)
	case len(stack.Frames) > 0:
		return frameLine(stack.Frames[0], width)
	}
	return muted("no stack")
}

// at ends a sentence with where, if that is known.
func at(own events.Frame, stack events.Stack, width int) canvas.Line {
	if own == (events.Frame{}) && len(stack.Frames) == 0 {
		return nil
	}
	return append(text(", at "), where(own, stack, width)...)
}

func by[R any, K cmp.Ordered](key func(R) K) func(a, b R) int {
	return func(a, b R) int { return cmp.Compare(key(a), key(b)) }
}
