package pages

import (
	"fmt"

	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

func (o *overview) drawEmpty(c *canvas.Canvas, area canvas.Rect) {
	d := document{width: min(area.Width-4, 72)}
	switch {
	case o.app.setting.Waiting != "":
		d.paragraph(0, canvas.Bold(o.app.setting.Waiting))
	case o.app.setting.User != "":
		d.paragraph(0, canvas.Bold("No process of "+o.app.setting.User+" uses a GPU."))
	case o.app.driversOnly():
		d.paragraph(0, canvas.Bold("No driver names a process that uses a GPU."))
	case o.app.replaying():
		d.paragraph(0, canvas.Bold("No process has used a GPU at this point of the recording."))
	default:
		o.writeWelcome(&d, area.Height)
	}
	area.CutTop((area.Height - len(d.lines)) / 3)
	area.X, area.Width = area.X+(area.Width-d.width)/2, d.width
	c.Lines(area, d.lines...)
}

func (o *overview) writeWelcome(d *document, height int) {
	s := o.app.snapshot()
	d.paragraph(0, canvas.Bold("No use of GPU memory has been seen yet."))
	d.gap()
	d.paragraph(0, canvas.Plain(watching(s, o.app.setting)))
	room := max(height-len(d.lines)-3, 1)
	for i, library := range s.Libraries {
		if i == room-1 && len(s.Libraries) > room {
			d.lines = append(d.lines, muted(fmt.Sprintf("  and %d more", len(s.Libraries)-i)))
			break
		}
		d.lines = append(d.lines, muted("  "+library))
	}
	d.gap()
	d.paragraph(0, canvas.Plain("To see the screen at work, run "), canvas.Accent.Bold("sudo gpumemtop demo"))
}

// watching leads up to the list of libraries.
func watching(s *snapshot.Snapshot, setting Setting) string {
	if len(s.Libraries) == 0 {
		return "No GPU library was found. Still watching " + setting.Scope + ", in case one is loaded."
	}
	return "Watching " + setting.Scope + " for calls into:"
}
