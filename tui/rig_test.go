package tui

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
)

const mib = 1 << 20

// script writes a trace, in which each event comes a step after the last.
type script struct {
	events []events.Event
	now    time.Duration
	step   time.Duration
}

func newScript(step time.Duration) *script {
	s := &script{step: step}
	for _, detail := range []events.Detail{
		&events.Start{Time: time.Unix(1_700_000_000, 0), Host: "node7", Stacks: true},
		&events.Call{ID: 1, Name: "clCreateBuffer", API: "opencl"},
		&events.Call{ID: 2, Name: "clReleaseMemObject", API: "opencl"},
		&events.Type{ID: 1, Name: "cl_mem", API: "opencl"},
		&events.Stack{ID: 1, Frames: []events.Frame{{Function: "load_frame", File: "/src/sim.c", Line: 41, Module: "/home/ana/sim"}}},
	} {
		s.events = append(s.events, events.Event{Detail: detail})
	}
	return s
}

func (s *script) add(event events.Event) {
	s.now += s.step
	event.Time = s.now
	s.events = append(s.events, event)
}

func (s *script) spawn(process events.ProcessID, name string) {
	s.add(
		events.Event{Process: process, Detail: &events.Process{PID: 1000 + int(process), Name: name, Command: []string{name}, User: "ana"}},
	)
}

func (s *script) create(process events.ProcessID, handle, size uint64) {
	s.add(
		events.Event{Op: events.OpCreate, Process: process, Call: 1, Type: 1, Stack: 1, Kind: events.KindDevice, Handle: handle, Size: size},
	)
}

func (s *script) release(process events.ProcessID, handle uint64) {
	s.add(events.Event{Op: events.OpRelease, Process: process, Call: 2, Type: 1, Handle: handle})
}

func (s *script) playInto(books *monitor.Monitor) *monitor.Monitor {
	books.Apply(s.events)
	s.events = s.events[:0]
	return books
}

// rig runs a session on tcell's simulation screen.
type rig struct {
	tcell.SimulationScreen
	t       testing.TB
	session *session
	ended   chan error
	// settled tells when a key was first drawn, once it has been drawn with all the
	// data that it needs.
	settled chan time.Time

	// These belong to tview's goroutine.
	keyPending bool
	firstDrawn time.Time
	delivered  pages.Request

	mutex   sync.Mutex
	picture string
}

func start(t testing.TB, width, height int, options Options) *rig {
	t.Helper()
	r := &rig{SimulationScreen: tcell.NewSimulationScreen("UTF-8"), t: t, ended: make(chan error, 1), settled: make(chan time.Time, 1)}
	if err := r.Init(); err != nil {
		t.Fatal(err)
	}
	r.SetSize(width, height)
	s := newSession(r, canvas.Theme{Colors: 256}, options)
	s.feed.deliver = func(data pages.Data) {
		s.post(func() {
			s.pages.Update(data)
			r.delivered = data.Request
		})
	}
	s.loop.SetInputCapture(func(event *tcell.EventKey) *tcell.EventKey {
		r.keyPending, r.firstDrawn = true, time.Time{}
		return s.key(event)
	})
	r.session = s
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		r.ended <- s.run(ctx)
		close(r.ended)
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-r.ended; err != nil {
			t.Error(err)
		}
	})
	return r
}

// Show keeps a copy of each drawing.
func (r *rig) Show() {
	r.SimulationScreen.Show()
	var picture strings.Builder
	cells, width, _ := r.GetContents()
	for i, cell := range cells {
		if picture.Write(cell.Bytes); i%width == width-1 {
			picture.WriteByte('\n')
		}
	}
	r.mutex.Lock()
	r.picture = picture.String()
	r.mutex.Unlock()
	if r.firstDrawn.IsZero() {
		r.firstDrawn = time.Now()
	}
	if r.keyPending && reflect.DeepEqual(r.delivered, r.session.asked) {
		r.keyPending = false
		select {
		case r.settled <- r.firstDrawn:
		default:
		}
	}
}

func (r *rig) text() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.picture
}

// await waits for a drawing that has all the texts, whatever the spaces between words.
func (r *rig) await(texts ...string) {
	r.t.Helper()
	patience := time.Minute
	if deadline, limited := r.t.(interface{ Deadline() (time.Time, bool) }); limited {
		if end, set := deadline.Deadline(); set {
			patience = min(patience, time.Until(end)/2) // so that the picture is shown before go test gives up
		}
	}
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		picture := strings.Join(strings.Fields(r.text()), " ")
		missing := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(picture, text) })
		if missing < 0 {
			return
		}
		if time.Since(began) > patience {
			r.t.Fatalf("the screen never showed %q:\n%s", texts[missing], r.text())
		}
	}
}

var namedKeys = map[string]tcell.Key{
	"Enter": tcell.KeyEnter, "Esc": tcell.KeyEsc, "Down": tcell.KeyDown, "PgDn": tcell.KeyPgDn,
	"Home": tcell.KeyHome, "End": tcell.KeyEnd, "Left": tcell.KeyLeft, "Right": tcell.KeyRight,
}

func (r *rig) press(keys string) {
	for key := range strings.FieldsSeq(keys) {
		if named, found := namedKeys[key]; found {
			r.InjectKey(named, 0, tcell.ModNone)
		} else {
			r.InjectKey(tcell.KeyRune, rune(strings.Replace(key, "Space", " ", 1)[0]), tcell.ModNone)
		}
	}
}
