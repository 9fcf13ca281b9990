package pages

import (
	"fmt"
	"slices"
	"time"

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

// gauge is what a device's bar shows.
type gauge struct {
	*snapshot.Device
	label  string
	traced figure
	theme  canvas.Theme
}

func gauges(s *snapshot.Snapshot, theme canvas.Theme) []gauge {
	var all []gauge
	for i := range s.Devices {
		device := &s.Devices[i]
		if device.TotalBytes == 0 && device.DriverBytes == nil && device.Memory.Outstanding == 0 {
			continue
		}
		held := figure{device.Memory.Outstanding, s.Start.Source != "drivers", device.LiveCertainty}
		all = append(all, gauge{device, words.Device(s.Devices, device.Key), held, theme})
	}
	slices.SortFunc(all, by(func(g gauge) string { return g.Key }))
	return all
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
	case !g.traced.known:
		line = append(amount(optional(g.DriverBytes).span(size)), canvas.Backdrop.Span(" used"))
	case g.DriverBytes != nil && !brief:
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
		line = append(line, canvas.Plain(fmt.Sprintf("  %3d%%", *g.Utilisation)))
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
		notes = append(notes, canvas.Danger.Bold("  full in ~"+roughly(*g.FullIn)))
	}
	if unowned := optional(g.Unowned).value; unowned > 0 {
		notes = append(notes, canvas.Muted.Span("  "+size(unowned)+" unowned"))
	}
	if g.DriverBytes != nil && g.driver() < g.traced.value {
		notes = append(notes, canvas.Muted.Span("  driver counts "+size(g.driver())))
	}
	return notes
}

func roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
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
	labels := min(widest(func(g gauge) canvas.Line { return text(g.label) }), max(width/5, 8))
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
		line := slices.Concat(canvas.Line{canvas.Bold(g.label)}.Left(labels), text(" "), g.bar(bar), g.figures(brief).Left(figures), g.load().Left(loads))
		switch {
		case notesBeside:
			line = append(line, g.notes()...)
		case len(all) == 1:
			below = g.notes()
		case len(g.notes()) > 0:
			below = slices.Concat(below, text("   "+g.label), g.notes())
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
		used := g.traced.span(size)
		if g.DriverBytes != nil {
			used = canvas.Plain(size(g.driver()))
		}
		if g.FullIn != nil {
			used.Style = canvas.Style{Fg: canvas.Danger, Bold: true}
		}
		figures := canvas.Line{used, canvas.Muted.Span("/" + figure{value: g.TotalBytes, known: g.TotalBytes > 0}.span(size).Text)}.Right(2*figureWidth + 1)
		label := canvas.Line{canvas.Bold(g.label)}.Left(cell / 3)
		// The utilisation comes first, and the rest where the bar leaves room.
		for i, part := range g.load() {
			if i == 0 || cell-label.Width()-figures.Width()-canvas.Width(part.Text) > minBarWidth {
				figures = append(figures, part)
			}
		}
		*row = slices.Concat(*row, label, text(" "), g.bar(cell-label.Width()-1-figures.Width()), figures)
	}
	return lines
}
