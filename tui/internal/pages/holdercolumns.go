package pages

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/chart"
	"github.com/gpumemtop/gpumemtop/tui/internal/table"
)

type holderColumn = table.Column[*holder]

const (
	heldTitle    = "HELD"
	newTitle     = "NEW"
	driverTitle  = "DRIVER"
	historyTitle = "HISTORY"
	figureWidth  = 6
)

// A narrow window keeps the columns in this order.
const (
	keepAlways = iota
	keepDriver
	keepUser
	keepIdle
	keepDevice
	keepInUse
	keepPeak
	keepUtilisation
	keepGrowth
	keepAge
	keepJob
	keepContainer
	keepHistory
)

// These give way to a long command too.
const (
	keepDifference = table.Luxury + iota
	keepAPI
	keepObjects
	keepPinned
)

func (o *overview) some(has func(*snapshot.Process) bool) bool {
	return slices.ContainsFunc(o.app.listed, has)
}

// columns leaves out those that would be empty on this machine.
func (o *overview) columns(width int) []holderColumn {
	all := slices.Concat(o.identityColumns(width), o.memoryColumns(), o.activityColumns(), []holderColumn{o.historyColumn(width)})
	if !o.app.driversOnly() {
		all = append(all, figureColumn("OBJECTS", keepObjects, count, func(h *holder) (figure, bool) { return h.objects, !h.share }))
	}
	return append(all, holderColumn{
		Title: "COMMAND", Width: 18, Ample: max(26, width/5), Cell: commandCell, Compare: by(ofProcess(command)),
	})
}

func (o *overview) identityColumns(width int) []holderColumn {
	listed := o.app.listed
	pid := textColumn(listed, "PID", 7, keepAlways, func(p *snapshot.Process) string { return strconv.Itoa(p.PID) })
	pid.Right, pid.Compare = true, by(ofProcess(func(p *snapshot.Process) int { return p.PID }))
	all := []holderColumn{pid, textColumn(listed, "USER", max(8, width/12), keepUser, func(p *snapshot.Process) string { return p.User })}
	optional := func(title string, limit, spare int, value func(*snapshot.Process) string) {
		if o.some(func(p *snapshot.Process) bool { return value(p) != "" }) {
			all = append(all, textColumn(listed, title, limit, spare, value))
		}
	}
	if devices := shownDevices(o.app.snapshot()); len(devices) > 1 {
		optional("GPU", max(5, width/16), keepDevice, func(p *snapshot.Process) string { return deviceNumbers(devices, p) })
	}
	optional("JOB", max(12, width/8), keepJob, func(p *snapshot.Process) string { return p.Job })
	optional("CONTAINER", max(12, width/8), keepContainer, func(p *snapshot.Process) string { return words.Container(p.Container) })
	optional("API", 11, keepAPI, apiNames)
	return all
}

func (o *overview) memoryColumns() (all []holderColumn) {
	driver := figureColumn(driverTitle, keepDriver, size, func(h *holder) (figure, bool) { return h.driver, h.driver.known })
	if o.app.driversOnly() {
		return []holderColumn{driver}
	}
	if o.app.mark > 0 {
		fresh := figureColumn(newTitle, keepAlways, size, func(h *holder) (figure, bool) { return h.fresh, !h.share })
		bySize, byCount, byWeight := fresh.Compare, by(func(h *holder) uint64 { return h.objects.value }), by((*holder).weight)
		fresh.Compare = func(a, b *holder) int { return cmp.Or(bySize(a, b), byCount(a, b), byWeight(a, b)) }
		all = append(all, fresh)
	}
	held := figureColumn(heldTitle, keepAlways, size, func(h *holder) (figure, bool) { return h.held, true })
	held.Compare = by((*holder).weight)
	all = append(all, held)
	if o.some(func(p *snapshot.Process) bool { return slices.ContainsFunc(p.Pools, isWatched) }) {
		all = append(all, figureColumn("IN USE", keepInUse, size, inUse))
	}
	all = append(all, figureColumn("PEAK", keepPeak, size, func(h *holder) (figure, bool) { return h.peak, h.process != nil }))
	if o.some(func(p *snapshot.Process) bool { return p.DriverBytes != nil }) {
		all = append(all, driver, differenceColumn)
	}
	if o.some(func(p *snapshot.Process) bool { return p.ByKind[events.KindHost].Peak > 0 }) {
		all = append(all, figureColumn("PINNED", keepPinned, size, pinned))
	}
	return append(all, growthColumn)
}

// inUse adds up a process's watched pools, or those on the row's device.
func inUse(h *holder) (sum figure, applies bool) {
	if h.process == nil {
		return sum, false
	}
	for i := range h.process.Pools {
		pool := &h.process.Pools[i]
		switch {
		case !isWatched(*pool) || h.share && pool.Device != h.group:
		case applies:
			sum = sum.plus(poolInUse(h.process, pool))
		default:
			sum, applies = poolInUse(h.process, pool), true
		}
	}
	return sum, applies
}

// ofProcess gives the zero value for a group.
func ofProcess[T any](value func(*snapshot.Process) T) func(*holder) T {
	return func(h *holder) (result T) {
		if h.process != nil {
			result = value(h.process)
		}
		return result
	}
}

// textColumn is as wide as its longest entry, up to a limit.
func textColumn(processes []*snapshot.Process, title string, limit, spare int, value func(*snapshot.Process) string) holderColumn {
	width := len(title) + 1
	for i := 0; i < len(processes) && width < limit; i++ {
		width = max(width, min(canvas.Width(value(processes[i])), limit))
	}
	entry := ofProcess(value)
	return holderColumn{Title: title, Width: width, Spare: spare, Compare: by(entry), Cell: func(h *holder, _ int) canvas.Line {
		return text(entry(h))
	}}
}

func figureColumn(title string, spare int, format func(uint64) string, value func(*holder) (f figure, applies bool)) holderColumn {
	return holderColumn{
		Title: title, Width: max(figureWidth, len(title)+1), Right: true, Spare: spare, Descending: true,
		Compare: by(func(h *holder) uint64 { f, _ := value(h); return f.value }),
		Cell: func(h *holder, _ int) canvas.Line {
			f, applies := value(h)
			if !applies {
				return h.blank()
			}
			span := f.span(format)
			span.Style.Bold = h.process == nil
			return canvas.Line{span}
		},
	}
}

func (h *holder) blank() canvas.Line {
	if h.process == nil {
		return nil
	}
	return none
}

func pinned(h *holder) (figure, bool) {
	if h.process == nil || h.share {
		return figure{}, false
	}
	return traced(h.process, h.process.ByKind[events.KindHost].Outstanding), true
}

func apiNames(p *snapshot.Process) string {
	if len(p.ByAPI) == 1 {
		for name := range p.ByAPI {
			return name
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(p.ByAPI)), "+")
}

// steadyBytes is the trend, in bytes a minute, below which the driver's figure
// counts as steady: drivers round to pages of 2 MiB.
const steadyBytes = 1 << 20

var differenceColumn = holderColumn{
	Title: "DIFF", Width: figureWidth + 2, Right: true, Spare: keepDifference, Descending: true,
	Compare: by(func(h *holder) float64 {
		if bytes, known := h.difference(); known {
			return bytes
		}
		return 0
	}),
	Cell: func(h *holder, _ int) canvas.Line {
		bytes, known := h.difference()
		if !known {
			return append(h.blank(), canvas.Spaces(1))
		}
		trend := canvas.Spaces(1)
		if !h.share && h.process.UntracedGrowth >= steadyBytes {
			trend = canvas.Warning.Bold("↑")
		} else if !h.share && h.process.UntracedGrowth <= -steadyBytes {
			trend = canvas.Good.Span("↓")
		}
		return canvas.Line{change(bytes, h.held.certainty), trend}
	},
}

var growthColumn = holderColumn{
	Title: "GROWTH/min", Width: 11, Right: true, Spare: keepGrowth, Descending: true,
	Compare: by(func(h *holder) float64 { return h.growth }),
	Cell: func(h *holder, _ int) canvas.Line {
		rate := change(h.growth, h.held.certainty)
		switch {
		case h.exited() || h.share:
			return h.blank()
		case !h.held.known || h.process != nil && !h.process.Traced:
			return figure{}.size()
		case h.held.certainty == snapshot.Doubtful:
		case math.Abs(h.growth) < 1:
			rate.Style.Fg = canvas.Muted
		case h.growth > 0:
			rate.Style = canvas.Style{Fg: canvas.Warning, Bold: true}
		default:
			rate.Style.Fg = canvas.Good
		}
		return canvas.Line{rate}
	},
}

func (o *overview) historyColumn(width int) holderColumn {
	now, span := o.app.snapshot().Now, o.app.graphSpan()
	width = min(max(width/10, 7), 30)
	return holderColumn{Title: historyTitle, Width: width, Spare: keepHistory, Cell: func(h *holder, width int) canvas.Line {
		if h.process == nil || h.share {
			return nil
		}
		timeline, color := h.process.Timeline, canvas.Accent
		if inUse := inUseTimeline(h.process); inUse != nil {
			timeline = inUse
		} else if !h.process.Traced {
			timeline, color = h.process.DriverTimeline, canvas.Backdrop
		}
		return canvas.Line{color.Span(chart.Sparkline(untilExit(h.process, timeline), chart.Window{Now: now, Span: span, Columns: width}))}
	}}
}

// commandCell keeps the process's state in sight however long its command is.
func commandCell(h *holder, width int) canvas.Line {
	if h.process == nil {
		tail := muted(" (" + strconv.Itoa(len(h.members)) + ")")
		return append(canvas.Line{canvas.Accent.Bold(h.label)}.Clip(width-tail.Width()), tail...)
	}
	var state canvas.Line
	if _, failed := lastOutOfMemory(h.process); failed {
		state = append(state, canvas.Danger.Bold(" OOM"))
	}
	if h.exited() {
		state = append(state, canvas.Muted.Span(" (exited)"))
	}
	line, room := canvas.Line{canvas.Muted.Span(h.label), canvas.Plain(command(h.process))}, width-state.Width()
	if line.Width() > room {
		line[1].Text = briefCommand(h.process)
	}
	return append(line.Clip(room), state...)
}
