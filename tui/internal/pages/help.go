package pages

import (
	"slices"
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

const sectionWidth, termWidth = 11, 15

func (h *help) writeKeys(d *document) {
	for _, section := range []string{recording, moving, lists, looking, acting, program} {
		var terms []canvas.Line
		var meanings []string
		for _, b := range bindings {
			switch keys := canvas.Bold(strings.Join(b.keys, " ")); {
			case b.section != section || !b.exists(h.app):
			case b.help == "":
				terms[len(terms)-1] = append(terms[len(terms)-1], canvas.Spaces(3), keys)
			default:
				terms, meanings = append(terms, canvas.Line{keys}), append(meanings, b.help)
			}
		}
		for i, term := range terms {
			label := canvas.Line{}
			if i == 0 {
				label = canvas.Line{canvas.Accent.Bold(section)}
			}
			define(d, label, term, meanings[i])
		}
	}
}

func define(d *document, section, term canvas.Line, meaning string) {
	d.paragraph(sectionWidth+termWidth, slices.Concat(section.Left(sectionWidth), term.Left(termWidth), text(meaning))...)
}

var glossary = [][2]string{
	{"GPU", "the process's devices, by the numbers beside their bars"},
	{"HELD", "device and managed memory that the process has asked for and not freed; for one that has exited, what it held then"},
	{"IN USE", "the part of a framework's pool that tensors fill; HELD has the whole pool. d starts to watch them"},
	{"PEAK", "the most that it held at any call, however briefly"},
	{"AT PEAK", "what a line held at the moment of the process's peak"},
	{"DRIVER", "the driver's own figure, as in nvidia-smi or nvtop"},
	{"DIFF", "DRIVER less HELD: contexts, code, padding and what came before the trace; below 0 while buffers are unused"},
	{"GPU%", "the share of time that the process kept its busiest device working, by the driver"},
	{"IDLE", "the time since it last worked; ≥ if that was not seen, ? if it may be working unseen"},
	{"GROWTH/min", "the recent trend of IN USE where that is known, else of HELD"},
	{"NEW", "the part of HELD that was made since the mark"},
	{"OBJECTS", "live buffers, views and handles"},
	{"unowned", "what the driver counts on a device beyond its processes"},
	{"≥1.0G", "at least this much: some calls were not seen"},
	{"~1.0G", "in doubt either way; the process's page says why"},
	{"?", "not known"},
}

func writeGlossary(d *document) {
	d.gap()
	section := canvas.Line{canvas.Accent.Bold("Figures")}
	for _, entry := range glossary {
		define(d, section, canvas.Line{canvas.Bold(entry[0])}, entry[1])
		section = nil
	}
	d.gap()
	d.paragraph(0, canvas.Plain("K, M and G are powers of 1024. A column of a graph shows the highest value in its time. "+
		"Click a row to select it, twice to open it, a heading to sort; hold Shift to select text."))
}
