package pages

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/gdamore/tcell/v2"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

var fullColor = canvas.Theme{Colors: 256}

// rig shows an App on tcell's simulation screen, and answers its requests at once.
type rig struct {
	t      *testing.T
	app    *App
	source *fakeSource
	screen tcell.SimulationScreen
	canvas canvas.Canvas
	calls  []string // made to the Host
}

func newRig(t *testing.T, width, height int, theme canvas.Theme) *rig {
	t.Helper()
	r := &rig{t: t, source: newFakeSource(), screen: tcell.NewSimulationScreen("UTF-8"), canvas: canvas.Canvas{Theme: theme}}
	if err := r.screen.Init(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.screen.Fini)
	r.screen.SetSize(width, height)
	r.app = New(Host{
		Quit:        func() { r.calls = append(r.calls, "quit") },
		Repaint:     func() { r.calls = append(r.calls, "repaint") },
		WriteReport: func(_ Data, p *snapshot.Process) { r.calls = append(r.calls, fmt.Sprint("write ", p.PID)) },
		Deepen:      func(p *snapshot.Process) { r.calls = append(r.calls, fmt.Sprint("deepen ", p.PID)) },
		SaveJob:     func(_ Data, p *snapshot.Process) { r.calls = append(r.calls, fmt.Sprint("save ", p.PID)) },
		Signal:      func(p events.Process, s Signal) { r.calls = append(r.calls, fmt.Sprint(s.Name, " ", p.PID)) },
	}, Setting{Origin: "live", Scope: "every process on this machine"})
	r.refresh()
	return r
}

func (r *rig) replay() {
	r.app.setting.Origin = "job.gmt"
	r.app.host.Steer = func(s Steering) { r.calls = append(r.calls, fmt.Sprint(s)) }
	r.refresh()
}

// refresh fetches and draws until the pages have what they want.
func (r *rig) refresh() {
	r.t.Helper()
	for range 5 {
		request := r.app.Want()
		r.app.Update(r.source.answer(request))
		r.draw()
		if reflect.DeepEqual(request, r.app.Want()) {
			return
		}
	}
	r.t.Fatal("the pages never stop asking for other data")
}

func (r *rig) draw() {
	r.app.Draw(&r.canvas, r.canvas.Reset(r.screen.Size()))
	r.canvas.Flush(r.screen)
	r.screen.Show()
}

// press draws after each key both before and after new data arrive, as the program does.
func (r *rig) press(keys string) {
	r.t.Helper()
	for key := range strings.FieldsSeq(keys) {
		r.app.Key(key)
		r.draw()
		r.refresh()
	}
}

func (r *rig) rows() []string {
	width, height := r.screen.Size()
	rows := make([]string, height)
	for y := range rows {
		for x := 0; x < width; {
			glyph, _, columns := r.screen.Get(x, y)
			rows[y], x = rows[y]+glyph, x+columns
		}
		rows[y] = strings.TrimRight(rows[y], " ")
	}
	return rows
}

func (r *rig) text() string { return strings.Join(r.rows(), "\n") + "\n" }

// selection returns the row that is drawn as selected.
func (r *rig) selection() string {
	for y, row := range r.rows() {
		_, style, _ := r.screen.Get(0, y)
		if _, background, attributes := style.Decompose(); background == tcell.PaletteColor(25) || attributes&tcell.AttrReverse != 0 {
			return row
		}
	}
	return ""
}

// find returns the cell at which some text begins.
func (r *rig) find(text string) (x, y int) {
	r.t.Helper()
	for y, row := range r.rows() {
		if before, _, found := strings.Cut(row, text); found {
			return canvas.Width(before), y
		}
	}
	r.t.Fatalf("%q is not on the screen:\n%s", text, r.text())
	return 0, 0
}

func (r *rig) shows(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		r.find(text)
	}
}

func (r *rig) hides(text string) {
	r.t.Helper()
	if strings.Contains(r.text(), text) {
		r.t.Fatalf("%q is on the screen:\n%s", text, r.text())
	}
}

func (r *rig) selects(text string) {
	r.t.Helper()
	if got := r.selection(); !strings.Contains(got, text) {
		r.t.Fatalf("selected %q, want a row with %q:\n%s", got, text, r.text())
	}
}

// lists checks that texts stand on successive rows, from the row of the first.
func (r *rig) lists(texts ...string) {
	r.t.Helper()
	_, y := r.find(texts[0])
	for i, text := range texts {
		if !strings.Contains(r.rows()[y+i], text) {
			r.t.Fatalf("want the rows %q:\n%s", texts, r.text())
		}
	}
}

func (r *rig) click(text string, double bool) {
	r.t.Helper()
	x, y := r.find(text)
	r.app.Click(x, y, double)
	r.refresh()
}
