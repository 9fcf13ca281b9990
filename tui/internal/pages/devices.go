package pages

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/chart"
)

func findDevice(s *snapshot.Snapshot, key string) *snapshot.Device {
	if index := slices.IndexFunc(s.Devices, func(d snapshot.Device) bool { return d.Key == key }); index >= 0 {
		return &s.Devices[index]
	}
	return nil
}

// deviceLabel is a device's name, after its address where another has that name too.
// It has no ordinal, since those differ from process to process.
func deviceLabel(s *snapshot.Snapshot, key string) string {
	device := findDevice(s, key)
	if device == nil || device.Name == "" || key == "unknown" {
		return strings.Replace(key, "unknown", "unknown device", 1)
	}
	name := strings.TrimPrefix(device.Name, "NVIDIA ")
	if !slices.ContainsFunc(s.Devices, func(d snapshot.Device) bool { return d.Name == device.Name && d.Key != key }) {
		return name
	}
	_, address, _ := strings.Cut(key, ":")
	address = strings.TrimPrefix(address, "0000:")
	return address[:min(len(address), 12)] + " " + name
}

// jointCertainty is that of the figures of all processes together.
func jointCertainty(s *snapshot.Snapshot) (worst snapshot.Certainty) {
	for i := range s.Processes {
		worst = max(worst, s.Processes[i].Certainty)
	}
	return worst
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
		g := gauge{device, deviceLabel(s, device.Key), exact(device.Memory.Outstanding), theme}
		for j := range s.Processes {
			if p := &s.Processes[j]; !p.Exited && p.Certainty > g.traced.certainty && uses(p, device.Key) {
				g.traced.certainty = p.Certainty
			}
		}
		all = append(all, g)
	}
	slices.SortFunc(all, by(func(g gauge) string { return g.Key }))
	return all
}

func uses(p *snapshot.Process, device string) bool {
	_, seen := p.ByDevice[device]
	_, named := p.DriverByDevice[device]
	return seen || named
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
func (g gauge) figures() canvas.Line {
	amount := func(span canvas.Span) canvas.Line { return canvas.Line{span}.Right(figureWidth + 1) }
	line := append(amount(g.traced.span(size)), canvas.Accent.Span(" traced"))
	if g.DriverBytes != nil {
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
	var labels, figures, notes int
	for _, g := range all {
		labels, figures, notes = max(labels, canvas.Width(g.label)), max(figures, g.figures().Width()), max(notes, g.notes().Width())
	}
	labels = min(labels, max(width/5, 8))
	bar := width - labels - 1 - figures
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
		line := slices.Concat(canvas.Line{canvas.Bold(g.label)}.Left(labels), text(" "), g.bar(bar), g.figures().Left(figures))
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
		*row = slices.Concat(*row, label, text(" "), g.bar(cell-label.Width()-1-figures.Width()), figures)
	}
	return lines
}
