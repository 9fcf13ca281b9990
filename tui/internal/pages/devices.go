package pages

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/views/words"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/chart"
)

func findDevice(s *snapshot.Snapshot, key string) *snapshot.Device {
	if index := slices.IndexFunc(s.Devices, func(d snapshot.Device) bool { return d.Key == key }); index >= 0 {
		return &s.Devices[index]
	}
	return nil
}

// shownDevices are in the order of their numbers on the screen. Cards come first, by PCI address as in nvidia-smi.
func shownDevices(s *snapshot.Snapshot) (shown []*snapshot.Device) {
	for i := range s.Devices {
		if d := &s.Devices[i]; d.TotalBytes > 0 || d.DriverBytes != nil || d.Memory.Outstanding > 0 {
			shown = append(shown, d)
		}
	}
	slices.SortFunc(shown, by(func(d *snapshot.Device) string {
		if strings.HasPrefix(d.Key, "pci:") && d.TotalBytes > 0 {
			return " " + d.Key
		}
		return d.Key
	}))
	return shown
}

// deviceNumbers lists a process's devices, and writes a run of them as "0-7".
func deviceNumbers(shown []*snapshot.Device, p *snapshot.Process) string {
	keys := deviceKeys(p)
	uses := func(number int) bool { return number < len(shown) && slices.Contains(keys, shown[number].Key) }
	var runs []string
	for last := 0; last < len(shown); last++ {
		if !uses(last) {
			continue
		}
		run := strconv.Itoa(last)
		if uses(last + 1) {
			for uses(last + 1) {
				last++
			}
			run += "-" + strconv.Itoa(last)
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, ",")
}

// gauge is what a device's bar shows.
type gauge struct {
	*snapshot.Device
	number string // empty for the only device
	name   string
	traced figure
	theme  canvas.Theme
}

func gauges(s *snapshot.Snapshot, theme canvas.Theme) (all []gauge) {
	shown := shownDevices(s)
	for i, device := range shown {
		held := figure{device.Memory.Outstanding, s.Start.Source != "drivers", device.LiveCertainty}
		all = append(all, gauge{Device: device, name: words.Device(s.Devices, device.Key), traced: held, theme: theme})
		if len(shown) > 1 {
			all[i].number = strconv.Itoa(i)
		}
	}
	return all
}

func (g gauge) label() canvas.Line {
	if g.number == "" {
		return canvas.Line{canvas.Bold(g.name)}
	}
	return canvas.Line{canvas.Accent.Bold(g.number + " "), canvas.Bold(g.name)}
}

func (g gauge) driver() uint64 { return optional(g.DriverBytes).value }

func (g gauge) driverOnly() uint64 { return g.driver() - min(g.traced.value, g.driver()) }

func (g gauge) bar(width int) canvas.Line {
	if g.TotalBytes == 0 {
		return muted("capacity unknown").Left(width)
	}
	second := "▇"
	if g.theme.Plain() {
		second = "▒"
	}
	return chart.Bar(width, g.TotalBytes, "·",
		chart.Part{Amount: g.traced.value, Glyph: "▇", Color: canvas.Accent},
		chart.Part{Amount: g.driverOnly(), Glyph: second, Color: canvas.Backdrop})
}

// figures calls memory free only where a driver says so: others may hold some.
func (g gauge) figures(brief bool) canvas.Line {
	amount := func(span canvas.Span) canvas.Line { return canvas.Line{span}.Right(figureWidth + 1) }
	line := append(amount(g.traced.span(size)), canvas.Accent.Span(" traced"))
	switch {
	case !g.traced.known || brief && g.DriverBytes != nil:
		line = append(amount(optional(g.DriverBytes).span(size)), canvas.Backdrop.Span(" used"))
	case g.DriverBytes != nil:
		line = append(append(line, amount(canvas.Plain(size(g.driverOnly())))...), canvas.Backdrop.Span(" driver only"))
	}
	switch {
	case g.TotalBytes == 0:
	case g.DriverBytes == nil:
		line = append(line, canvas.Muted.Span(" of "), canvas.Plain(size(g.TotalBytes)))
	default:
		line = append(append(line, amount(canvas.Plain(size(g.TotalBytes-min(g.driver(), g.TotalBytes))))...), canvas.Muted.Span(" free"))
	}
	return line
}

// load is the device's utilisation, temperature and power, as far as the driver tells them.
func (g gauge) load() (line canvas.Line) {
	if g.Utilisation != nil {
		line = append(line, canvas.Plain(fmt.Sprintf(" %3d%%", *g.Utilisation)))
	}
	if g.Celsius != nil {
		line = append(line, canvas.Muted.Span(fmt.Sprintf(" %2d°C", *g.Celsius)))
	}
	if g.Milliwatts != nil {
		line = append(line, canvas.Muted.Span(fmt.Sprintf(" %3.0fW", float64(*g.Milliwatts)/1000)))
	}
	return line
}

func (g gauge) notes() canvas.Line {
	var notes canvas.Line
	if g.FullIn != nil {
		notes = append(notes, canvas.Danger.Bold("  full in ~"+words.Roughly(*g.FullIn)))
	}
	if unowned := optional(g.Unowned).value; unowned > g.TotalBytes/100 {
		notes = append(notes, canvas.Muted.Span("  "+size(unowned)+" unowned"))
	}
	if g.DriverBytes != nil && g.driver() < g.traced.value {
		notes = append(notes, canvas.Muted.Span("  driver counts "+size(g.driver())))
	}
	return notes
}

const minBarWidth = 10

// deviceLines gives each device a row with its figures or, where there are too
// many for height rows, a short bar in a grid.
func deviceLines(all []gauge, width, height int) []canvas.Line {
	widest := func(part func(gauge) canvas.Line) (most int) {
		for _, g := range all {
			most = max(most, part(g).Width())
		}
		return most
	}
	labels := min(widest(gauge.label), max(width/5+2, 8))
	loads, notes := widest(gauge.load), widest(gauge.notes)
	brief := width-labels-1-loads-widest(func(g gauge) canvas.Line { return g.figures(false) }) < minBarWidth
	figures := widest(func(g gauge) canvas.Line { return g.figures(brief) })
	bar := width - labels - 1 - figures - loads
	if len(all) > height || bar < minBarWidth {
		return deviceGrid(all, width, height)
	}
	notesBeside := bar-notes >= 2*minBarWidth
	if notesBeside {
		bar -= notes
	}
	var lines []canvas.Line
	var below canvas.Line
	for _, g := range all {
		line := slices.Concat(g.label().Left(labels), text(" "), g.bar(bar), g.figures(brief).Left(figures), g.load().Left(loads))
		switch {
		case notesBeside:
			line = append(line, g.notes()...)
		case len(all) == 1:
			below = g.notes()
		case len(g.notes()) > 0:
			below = slices.Concat(below, text("   GPU "+g.number), g.notes())
		}
		lines = append(lines, line)
	}
	if len(below) > 0 {
		lines = append(lines, below.Right(width))
	}
	return lines
}

func deviceGrid(all []gauge, width, height int) []canvas.Line {
	const minCell, gutter = 36, 2
	across := max(min((len(all)+height-1)/height, (width+gutter)/(minCell+gutter)), 1)
	cell := (width+gutter)/across - gutter
	var lines []canvas.Line
	for i, g := range all {
		if i%across == 0 {
			lines = append(lines, nil)
		}
		row := &lines[len(lines)-1]
		*row = row.Left(i % across * (cell + gutter))
		if i == across*height-1 && len(all) > i+1 {
			*row = append(*row, canvas.Muted.Span(fmt.Sprintf("%d more devices: g groups by device", len(all)-i)))
			break
		}
		*row = append(*row, g.cell(cell, len(strconv.Itoa(len(all)-1)))...)
	}
	return lines
}

// cell gives up the device's name before any of its figures.
func (g gauge) cell(width, digits int) canvas.Line {
	used := g.traced.span(size)
	if g.DriverBytes != nil {
		used = canvas.Plain(size(g.driver()))
	}
	if g.FullIn != nil {
		used.Style = canvas.Style{Fg: canvas.Danger, Bold: true}
	}
	capacity := figure{value: g.TotalBytes, known: g.TotalBytes > 0}.span(size).Text
	figures := append(canvas.Line{used, canvas.Muted.Span("/" + capacity)}.Right(2*figureWidth), g.load()...)
	label := canvas.Line{canvas.Accent.Bold(g.number)}.Left(digits)
	if room := min(width-figures.Width()-1-minBarWidth, width/3); room >= minBarWidth {
		label = g.label().Left(room)
	}
	return slices.Concat(label, text(" "), g.bar(width-label.Width()-1-figures.Width()), figures)
}
