package tui

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
	"github.com/gpumemtop/gpumemtop/tui/internal/terminal"
)

// session is the one tview primitive, which joins the pages to a terminal and a
// feed. Its pages and canvas belong to tview's goroutine.
type session struct {
	*tview.Box
	options Options
	screen  tcell.Screen
	loop    *tview.Application
	pages   *pages.App
	canvas  canvas.Canvas
	feed    *feed
	asked   pages.Request
	// writing counts the reports that must be finished before the program ends.
	writing   sync.WaitGroup
	lastClick [2]int
}

// keptScreen stops tview from clearing the screen before each drawing, which would
// send every cell again, and from opening it a second time.
type keptScreen struct{ tcell.Screen }

func (keptScreen) Init() error { return nil }

func (keptScreen) Clear() {}

func newSession(screen tcell.Screen, theme canvas.Theme, options Options) *session {
	s := &session{
		Box: tview.NewBox(), options: options, screen: screen, loop: tview.NewApplication(), canvas: canvas.Canvas{Theme: theme},
	}
	s.feed = newFeed(options.Source, func(data pages.Data) { s.post(func() { s.pages.Update(data) }) }, s.tell)
	host := pages.Host{Quit: s.loop.Stop, Repaint: screen.Sync, WriteReport: s.writeReport, SaveJob: s.saveJob}
	if options.Deepen != nil {
		host.Deepen = s.deepen
	}
	if s.feed.transport != nil {
		host.Steer = s.feed.steer
	} else {
		host.Signal = s.signal
	}
	s.pages = pages.New(host, options.setting())
	s.loop.SetScreen(keptScreen{screen}).SetRoot(s, true).SetInputCapture(s.key)
	return s
}

func (s *session) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer s.writing.Wait()
	s.asked = s.pages.Want()
	s.pages.Update(s.feed.fetch(s.asked))
	s.start(func() { s.feed.run(ctx) })
	s.start(func() {
		select {
		case <-s.options.Done:
			s.post(func() { s.pages.End(s.options.DoneText) })
		case <-ctx.Done():
		}
	})
	defer context.AfterFunc(ctx, func() { s.loop.QueueUpdate(s.loop.Stop) })()
	if err := s.loop.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("read the terminal: %w", err)
	}
	return nil
}

// start runs work on a goroutine whose panic first restores the terminal.
func (s *session) start(work func()) {
	go func() {
		finished := false
		defer func() {
			if !finished {
				s.screen.Fini()
			}
		}()
		work()
		finished = true
	}()
}

// post changes the pages from another goroutine. Once the screen has closed it
// never returns, so nothing may wait for its caller.
func (s *session) post(change func()) { s.loop.QueueUpdateDraw(change) }

func (s *session) tell(text string, err error) { s.post(func() { s.pages.Tell(text, err) }) }

// Draw implements tview.Primitive. It asks for new data if the pages now need others.
func (s *session) Draw(screen tcell.Screen) {
	s.pages.Draw(&s.canvas, s.canvas.Reset(screen.Size()))
	s.canvas.Flush(screen)
	if want := s.pages.Want(); !reflect.DeepEqual(want, s.asked) {
		s.asked = want
		s.feed.ask(want)
	}
}

func (s *session) key(event *tcell.EventKey) *tcell.EventKey {
	for _, key := range terminal.Keys(event) {
		s.pages.Key(key)
	}
	return nil
}

// MouseHandler implements tview.Primitive.
func (s *session) MouseHandler() func(tview.MouseAction, *tcell.EventMouse, func(tview.Primitive)) (bool, tview.Primitive) {
	const wheelRows = 3
	return func(action tview.MouseAction, event *tcell.EventMouse, _ func(tview.Primitive)) (bool, tview.Primitive) {
		switch x, y := event.Position(); action {
		case tview.MouseLeftClick, tview.MouseLeftDoubleClick:
			// tview takes two quick clicks anywhere for a double one.
			s.pages.Click(x, y, action == tview.MouseLeftDoubleClick && s.lastClick == [2]int{x, y})
			s.lastClick = [2]int{x, y}
		case tview.MouseScrollUp:
			s.pages.Wheel(-wheelRows)
		case tview.MouseScrollDown:
			s.pages.Wheel(wheelRows)
		default:
			return false, nil
		}
		return true, nil
	}
}

func (s *session) deepen(p *snapshot.Process) {
	s.start(func() {
		s.tell(fmt.Sprintf("Now tracing the tensors, events, enqueues and streams of %d too.", p.PID), s.options.Deepen(p.PID))
	})
}

func (s *session) writeReport(data pages.Data, p *snapshot.Process) {
	s.write(func() (string, error) { return saveReport(s.options.Source, data, p) })
}

func (s *session) saveJob(data pages.Data, p *snapshot.Process) {
	s.write(func() (string, error) { return saveJob(s.options.Source, data.Snapshot, &p.Process) })
}

func (s *session) write(save func() (path string, err error)) {
	s.writing.Add(1)
	s.start(func() {
		path, err := save()
		s.writing.Done()
		s.tell("Wrote "+path, err)
	})
}

func (s *session) signal(p events.Process, signal pages.Signal) {
	s.start(func() {
		s.tell(fmt.Sprintf("Sent SIG%s to %d.", signal.Name, p.PID), procs.Signal(p.PID, p.Started, signal.Number))
	})
}
