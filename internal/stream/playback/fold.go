package playback

import (
	"fmt"
	"math"
	"os"
	"slices"
	"sort"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings"
	"github.com/gpumemtop/gpumemtop/internal/ledger"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

// Selection is a part of a recording. The zero value is all of it.
type Selection struct {
	// PIDs and Names choose processes, with their descendants.
	PIDs  []int
	Names []string
	// From and To count from the start of the recording. Objects older than From
	// are left out, as they would be had tracing begun then.
	From time.Duration
	To   *time.Duration
	// AtPeak ends at the highest total between From and To, and leaves no object out.
	AtPeak bool

	started map[int]time.Time // of the PIDs that Names stand for
}

// Choice returns the selection's processes.
func (s Selection) Choice() selection.Choice {
	return selection.Choice{PIDs: s.PIDs, Names: s.Names, Started: s.started}
}

// Resolve finds who goes by the selection's names at any time, since a process may take its title
// after its first calls. A pipe can be read only once, so there such a process has a gap.
func (s Selection) Resolve(file *recording.File, terminal *os.File) (Selection, error) {
	if len(s.Names) == 0 || s.started != nil || file.Size == 0 {
		return s, nil
	}
	filter := selection.Of(s.Choice())
	if _, err := Scan(file, terminal, func(batch []events.Event) error { _, err := filter.Apply(batch); return err }); err != nil {
		return s, file.Explain(err)
	}
	found := filter.Resolved()
	s.PIDs, s.started = found.PIDs, found.Started
	return s, nil
}

// Folded is the state at the end of a selection.
type Folded struct {
	Snapshot *snapshot.Snapshot
	Scope    snapshot.Scope
	// Source answers further questions about that state.
	Source snapshot.Source
}

// Fold reads a recording, with a progress bar on terminal if that is one. The sink
// is given the stream that the totals come from.
func Fold(file *recording.File, part Selection, sink stream.Sink, terminal *os.File) (*Folded, error) {
	part, err := part.Resolve(file, terminal)
	if err != nil {
		return nil, err
	}
	f := newFold(part, sink)
	if part.AtPeak {
		peak, begin, err := findPeak(file, part, terminal)
		if err != nil {
			return nil, err
		}
		part.From, part.To = 0, new(peak.at-begin)
		f = newFold(part, sink)
		f.stopLevel = peak.bytes
	}
	if err := f.read(file, terminal); err != nil {
		return nil, err
	}
	return f.result()
}

// findPeak also returns where the recording begins.
func findPeak(file *recording.File, part Selection, terminal *os.File) (level, time.Duration, error) {
	from := part.From
	part.From, part.AtPeak = 0, false
	search := newFold(part, func([]events.Event) {})
	search.peakFrom = from
	err := search.read(file, terminal)
	return search.peak, search.begin, err
}

type level struct {
	at    time.Duration
	bytes uint64
}

// fold is one pass over a recording.
type fold struct {
	Selection
	sink  stream.Sink
	books *monitor.Monitor
	// With a choice of processes, filter leads to books, and everyone has what it leaves out.
	filter   *selection.Filter
	everyone *ledger.Books

	begin, end, now time.Duration
	begun, inSpan   bool
	stopped         bool
	cutShort        bool

	level     uint64
	stopLevel uint64 // for AtPeak, since several events may share the time To
	peak      level
	peakFrom  time.Duration
}

func newFold(part Selection, sink stream.Sink) *fold {
	f := &fold{Selection: part, sink: sink, inSpan: part.From == 0}
	if choice := part.Choice(); !choice.IsAll() {
		f.filter, f.everyone = selection.Of(choice), ledger.New()
	}
	f.openBooks()
	return f
}

func (f *fold) openBooks() {
	f.books = monitor.New()
	f.books.Watch(func(change snapshot.Change) { f.noteLevel(change.Time, change.TotalBytes) })
}

func (f *fold) noteLevel(at time.Duration, bytes uint64) {
	f.level = bytes
	if from := f.begin + f.peakFrom; at <= from {
		f.peak = level{from, bytes}
	} else if bytes > f.peak.bytes {
		f.peak = level{at, bytes}
	}
}

func (f *fold) read(file *recording.File, terminal *os.File) (err error) {
	if f.cutShort, err = Scan(file, terminal, f.take); err != nil {
		return file.Explain(err)
	}
	if length := f.end - f.begin; max(f.From, f.peakFrom) > length {
		return fmt.Errorf("--from %s lies beyond the end of the recording, which lasts %s",
			max(f.From, f.peakFrom), length.Round(time.Millisecond))
	}
	return nil
}

func (f *fold) last() time.Duration {
	if f.To == nil || *f.To > math.MaxInt64-f.begin {
		return math.MaxInt64
	}
	return f.begin + *f.To
}

func (f *fold) take(batch []events.Event) (err error) {
	f.end = batch[len(batch)-1].Time
	if f.filter != nil {
		if err := f.everyone.Apply(batch); err != nil {
			return err
		}
		if batch, err = f.filter.Apply(batch); err != nil {
			return err
		}
		batch = append(batch, events.Event{Time: f.end}) // time passes for the chosen too
	}
	if !f.begun {
		if err := f.start(batch[:1]); err != nil {
			return err
		}
		batch = batch[1:]
	}
	if !f.inSpan {
		before := sort.Search(len(batch), func(i int) bool { return batch[i].Time-f.begin >= f.From })
		f.apply(batch[:before])
		if batch = batch[before:]; len(batch) > 0 {
			f.enterSpan()
		}
	}
	if !f.stopped {
		batch = f.applyUntilStop(batch)
	}
	// A stack is named some time after its first use.
	batch = slices.DeleteFunc(batch, func(e events.Event) bool {
		_, isStack := e.Detail.(*events.Stack)
		return !isStack
	})
	for i := range batch {
		batch[i].Time = f.now
	}
	f.books.Apply(batch)
	return nil
}

// start takes the first event, which may be a checkpoint with processes in it.
func (f *fold) start(first []events.Event) error {
	f.begun, f.begin = true, beginning(&first[0])
	if f.books.Apply(first); f.books.Err() != nil {
		return f.books.Err()
	}
	if f.inSpan {
		f.sink(first)
	}
	f.now = first[0].Time
	f.noteLevel(f.begin, f.books.Snapshot(snapshot.Query{}).Memory.Outstanding)
	return nil
}

func (f *fold) enterSpan() {
	definitions := f.books.Definitions()
	f.inSpan = true
	f.openBooks()
	f.apply(append(definitions, events.Event{Time: f.begin + f.From}))
}

// applyUntilStop returns the events that lie beyond the selection.
func (f *fold) applyUntilStop(batch []events.Event) []events.Event {
	last := f.last()
	before := sort.Search(len(batch), func(i int) bool { return batch[i].Time >= last })
	f.apply(batch[:before])
	for batch = batch[before:]; len(batch) > 0; batch = batch[1:] {
		if batch[0].Time > last || (f.AtPeak && f.level >= f.stopLevel && batch[0].Op != events.OpInfo) {
			f.stopped = true
			f.apply([]events.Event{{Time: last}})
			break
		}
		f.apply(batch[:1])
	}
	return batch
}

func (f *fold) apply(batch []events.Event) {
	if len(batch) == 0 {
		return
	}
	f.now = batch[len(batch)-1].Time
	f.books.Apply(batch)
	if f.inSpan {
		f.sink(batch)
	}
}

func (f *fold) result() (*Folded, error) {
	s := f.books.Snapshot(snapshot.Query{AllSites: true, Timelines: true, Moment: f.AtPeak})
	if f.filter != nil {
		everyone := f.everyone.Snapshot(snapshot.Query{})
		if err := requireChosen(s, everyone, f.filter); err != nil {
			return nil, err
		}
		addNeighbours(s, everyone)
	}
	if f.AtPeak {
		s.Processes = slices.DeleteFunc(s.Processes, func(p snapshot.Process) bool { return p.Exited })
	}
	if f.filter != nil || f.AtPeak {
		new(findings.Explainer).Explain(s) // again, for the snapshot has changed
	}
	if f.From > 0 {
		dropWhatNeedsOlderObjects(s)
	}
	partial := f.From > 0 || f.stopped || f.AtPeak
	scope := snapshot.Scope{Begin: f.begin, From: f.From, Partial: partial, AtPeak: f.AtPeak, CutShort: f.cutShort}
	return &Folded{s, scope, f.books}, nil
}

// dropWhatNeedsOlderObjects removes the conclusions that rest on a whole figure.
func dropWhatNeedsOlderObjects(s *snapshot.Snapshot) {
	for i := range s.Devices {
		s.Devices[i].FullIn = nil
	}
	needsOlder := func(f snapshot.Finding) bool {
		return f.Kind == snapshot.FindingIdleContext || f.Kind == snapshot.FindingUntracedGrowth
	}
	s.Findings = slices.DeleteFunc(s.Findings, needsOlder)
	for i := range s.Processes {
		s.Processes[i].Findings = slices.DeleteFunc(s.Processes[i].Findings, needsOlder)
	}
}
