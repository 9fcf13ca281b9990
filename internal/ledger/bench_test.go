package ledger

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func creation(process, object int) events.Event {
	return events.Event{
		Op: events.OpCreate, Process: events.ProcessID(process + 1), Thread: uint32(object % 4), Call: events.CallID(scripted.Mem),
		Stack: events.StackID(object%8 + 1),
		Type:  scripted.Mem, Handle: uint64(object+1) << 6, Kind: events.KindDevice, Device: scripted.GPU0,
		Size: uint64(object*7919%4096 + 1),
	}
}

// filled returns books in which each process holds some objects.
func filled(t testing.TB, processes, objects int) *Books {
	trace := scripted.New()
	for range processes {
		trace.Start("app")
	}
	b := foldWithin(t, defaultLimits, trace.Events)
	for process := range processes {
		for object := range objects {
			equal(t, "error", b.Apply([]events.Event{creation(process, object)}), nil)
		}
	}
	return b
}

// churn releases and remakes objects of filled books, from 4 threads and 8 sites.
// Each process has the processor for 64 events at a time.
type churn struct {
	processes, objects int
	scattered          bool // among all live objects, not only a working set of 64
	random             *rand.Rand
	now                time.Duration
	batch              []events.Event
}

func newChurn(processes, objects int, scattered bool) *churn {
	return &churn{processes: processes, objects: objects, scattered: scattered, random: rand.New(rand.NewPCG(1, 1)),
		batch: make([]events.Event, 1024)}
}

func (c *churn) next() []events.Event {
	process, choices := 0, min(c.objects, 64)
	if c.scattered {
		choices = c.objects
	}
	for i := 0; i < len(c.batch); i += 2 {
		if i%64 == 0 {
			process = c.random.IntN(c.processes)
		}
		c.now += 400 * time.Nanosecond
		e := creation(process, c.random.IntN(choices))
		e.Time = c.now
		c.batch[i], c.batch[i+1] = e, e
		c.batch[i].Op = events.OpRelease
	}
	return c.batch
}

func BenchmarkApply(b *testing.B) {
	for _, size := range []struct {
		processes, objects int
		scattered          bool
	}{{1, 1e4, false}, {1, 1e5, false}, {1, 1e6, false}, {20, 100, false}, {200, 100, false}, {2000, 100, false}, {1, 1e4, true},
		{1, 1e5, true}, {1, 1e6, true}} {
		b.Run(fmt.Sprintf("processes=%d/objects=%d/scattered=%t", size.processes, size.objects, size.scattered), func(b *testing.B) {
			books, load := filled(b, size.processes, size.objects), newChurn(size.processes, size.objects, size.scattered)
			// The median batch leaves out both the making of batches and other programs.
			var times []time.Duration
			for b.Loop() {
				batch, start := load.next(), time.Now()
				_ = books.Apply(batch)
				times = append(times, time.Since(start))
			}
			b.ReportMetric(float64(median(times))/float64(len(load.batch)), "ns/event")
		})
	}
}

// BenchmarkApplyOneLoop is the commonest stream: one thread makes and releases a buffer.
func BenchmarkApplyOneLoop(b *testing.B) {
	books, batch := filled(b, 1, 1e4), make([]events.Event, 1024)
	for i := range batch {
		if batch[i] = creation(0, 1e4); i%2 == 1 {
			batch[i].Op = events.OpRelease
		}
	}
	reportMedian(b, "ns/event", time.Duration(len(batch)), func() { _ = books.Apply(batch) })
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// reportMedian times each run of some work.
func reportMedian(b *testing.B, name string, unit time.Duration, work func()) {
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		work()
		times = append(times, time.Since(start))
	}
	b.ReportMetric(float64(median(times))/float64(unit), name)
}

func BenchmarkSnapshotOf2000Processes(b *testing.B) {
	books := filled(b, 2000, 16)
	for second := range 600 {
		for process := range 2000 {
			e := creation(process, 16+second)
			e.Time = time.Duration(second) * time.Second
			_ = books.Apply([]events.Event{e})
		}
	}
	var screen []events.ProcessID
	for _, p := range books.processes[:50] {
		screen = append(screen, p.id)
	}
	for name, shown := range map[string][]events.ProcessID{"all timelines": nil, "one screen": screen} {
		b.Run(name, func(b *testing.B) {
			reportMedian(b, "median-ms", time.Millisecond, func() {
				books.Snapshot(snapshot.Query{Timelines: true, TimelinesOf: shown, SitesOf: 1})
			})
		})
	}
}

func BenchmarkMillionObjects(b *testing.B) {
	books := filled(b, 1, 1e6)
	for name, work := range map[string]func(){
		"first page":  func() { books.Objects(snapshot.ObjectQuery{Process: 1, Limit: 200}) },
		"middle page": func() { books.Objects(snapshot.ObjectQuery{Process: 1, Offset: 5e5, Limit: 200}) },
		"sites":       func() { books.Snapshot(everything) },
		"history":     func() { books.History(1, 1e6) },
		"checkpoint":  func() { books.Checkpoint() },
	} {
		b.Run(name, func(b *testing.B) { reportMedian(b, "median-ms", time.Millisecond, work) })
	}
}
