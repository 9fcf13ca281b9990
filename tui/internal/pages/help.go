package pages

import (
	"strings"

	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// help lists the key table and explains the figures.
type help struct {
	app *App
	scroller
}

func (*help) title() string { return "help" }

func (*help) want(*Request) {}

func (h *help) draw(c *canvas.Canvas, area canvas.Rect) {
	h.show(c, area, columns(area.Width-2, h.writeKeys, writeGlossary))
}

const termWidth = 17

func (h *help) writeKeys(d *document) {
	for _, section := range []string{recording, lists, looking, moving, program} {
		headed := false
		for _, b := range bindings {
			if b.section != section || !b.exists(h.app) {
				continue
			}
			if !headed {
				d.heading(section)
				headed = true
			}
			d.paragraph(termWidth, append(canvas.Line{canvas.Bold(strings.Join(b.keys, " "))}.Left(termWidth), canvas.Plain(b.help))...)
		}
	}
}

var glossary = [][2]string{
	{"HELD", "device and managed memory that the process has asked for and not freed; for one that has exited, what it held then"},
	{"PEAK", "the most that it held at any call, however briefly"},
	{"DRIVER", "the driver's own figure, as in nvidia-smi or nvtop"},
	{"DIFF", "DRIVER less HELD: contexts, code, padding and what came before the trace; below 0 while buffers are unused"},
	{"GROWTH/min", "the recent trend of HELD"},
	{"NEW", "the part of HELD that was made since the mark"},
	{"OBJECTS", "live buffers, views and handles"},
	{"unowned", "what the driver counts on a device beyond its processes"},
	{"≥1.0G", "at least this much: some calls were not seen"},
	{"~1.0G", "in doubt either way; the process's page says why"},
	{"?", "not known"},
}

func writeGlossary(d *document) {
	d.heading("Figures")
	for _, entry := range glossary {
		d.paragraph(termWidth, append(canvas.Line{canvas.Bold(entry[0])}.Left(termWidth), canvas.Plain(entry[1]))...)
	}
	d.gap()
	d.paragraph(0, canvas.Plain("K, M and G are powers of 1024. A column of a graph shows the highest value in its time."))
	d.heading("Mouse")
	d.paragraph(0, canvas.Plain("Click a row to select it, twice to open it, a heading to sort. The wheel scrolls. Hold Shift to select text."))
}
