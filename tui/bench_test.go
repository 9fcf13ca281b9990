package tui

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/tui/internal/canvas"
)

// machine gives each process some live objects, and a history of about ten minutes.
func machine(processes, objects int) *monitor.Monitor {
	random := rand.New(rand.NewPCG(1, 2))
	trace, books := newScript(10*time.Minute/time.Duration(processes*objects)), monitor.New()
	for id := range events.ProcessID(processes) {
		trace.spawn(id+1, fmt.Sprint("job", id))
	}
	for handle := range uint64(objects) {
		for id := range events.ProcessID(processes) {
			trace.create(id+1, handle+1, 1+random.Uint64N(mib))
		}
		trace.playInto(books)
	}
	return books
}

// benchmarkKeys times each key of a cycle at 200×50 over the real ledger: to the
// first drawing of its effect, and to the one that has all the data it asked for.
func benchmarkKeys(b *testing.B, books *monitor.Monitor, lead, cycle string) {
	r := start(b, 200, 50, Options{Source: books})
	var drawn, complete []time.Duration
	press := func(key string) {
		const keyRepeat = 33 * time.Millisecond
		time.Sleep(keyRepeat)
		began := time.Now()
		r.press(key)
		drawn = append(drawn, (<-r.settled).Sub(began))
		complete = append(complete, time.Since(began))
	}
	for key := range strings.FieldsSeq(lead) {
		press(key)
	}
	drawn, complete = nil, nil
	keys := strings.Fields(cycle)
	for b.Loop() {
		press(keys[len(drawn)%len(keys)])
	}
	b.ReportMetric(0, "ns/op")
	for name, times := range map[string][]time.Duration{"drawn": drawn, "complete": complete} {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms-"+name)
		b.ReportMetric(times[len(times)-1].Seconds()*1000, "ms-"+name+"-worst")
	}
}

func BenchmarkKeysWith2000Processes(b *testing.B) {
	books := machine(2000, 100)
	for _, cycle := range [][2]string{
		{"move", "Down PgDn End Home"}, {"sort", "s I"}, {"group", "g g g g t t"}, {"filter", "/ j o b 1 Esc"},
		{"open", "Enter Enter Esc Esc"}, {"mark", "m"}, {"pause", "Space"},
	} {
		b.Run(cycle[0], func(b *testing.B) { benchmarkKeys(b, books, "Home", cycle[1]) })
	}
}

func BenchmarkKeysWithAMillionObjects(b *testing.B) {
	books := machine(1, 1_000_000)
	for _, cycle := range [][2]string{
		{"move", "Down PgDn"}, {"jump", "End Home"}, {"sort", "s I"}, {"open", "Esc Enter Enter Esc"}, {"mark", "m"},
	} {
		b.Run(cycle[0], func(b *testing.B) { benchmarkKeys(b, books, "Enter Enter Enter", cycle[1]) })
	}
}

// BenchmarkIdleRefresh is what an idle screen does once a second.
func BenchmarkIdleRefresh(b *testing.B) {
	screen := tcell.NewSimulationScreen("UTF-8")
	if err := screen.Init(); err != nil {
		b.Fatal(err)
	}
	defer screen.Fini()
	screen.SetSize(200, 50)
	s := newSession(screen, canvas.Theme{Colors: 256}, Options{Source: machine(10, 100)})
	for b.Loop() {
		s.feed.stale = true
		s.pages.Update(s.feed.fetch(s.pages.Want()))
		s.Draw(screen)
	}
}
