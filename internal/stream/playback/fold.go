package playback

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"sort"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// Selection is a part of a recording. The zero value is all of it.
type Selection struct {
	// PIDs chooses processes, with their descendants.
	PIDs []int
	// From and To count from the start of the recording. Objects older than From
	// are left out, as they would be had tracing begun then.
	From time.Duration
	To   *time.Duration
	// AtPeak ends at the highest total between From and To, and leaves no object out.
	AtPeak bool
}

// Folded is the state at the end of a selection.
type Folded struct {
	Snapshot *snapshot.Snapshot
	Scope    report.Scope
}

// Fold reads a recording, with a progress bar on terminal if that is one. The sink
// is given the stream that the totals come from.
func Fold(file *recording.File, selection Selection, sink stream.Sink, terminal *os.File) (*Folded, error) {
	f := newFold(selection, sink)
	if selection.AtPeak {
		peak, begin, err := findPeak(file, selection, terminal)
		if err != nil {
			return nil, err
		}
		f = newFold(Selection{PIDs: selection.PIDs, To: new(peak.at - begin), AtPeak: true}, sink)
		f.stopLevel = peak.bytes
	}
	if err := f.read(file, terminal); err != nil {
		return nil, err
	}
	return f.result()
}

// findPeak also returns where the recording begins.
func findPeak(file *recording.File, selection Selection, terminal *os.File) (level, time.Duration, error) {
	search := newFold(Selection{PIDs: selection.PIDs, To: selection.To}, func([]events.Event) {})
	search.peakFrom = selection.From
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
	sink   stream.Sink
	choice *choice
	// books has every process, so that a failure can name every holder. totals has
	// only the chosen ones, and is the same monitor where all are.
	books, totals *monitor.Monitor

	begin, end, now time.Duration
	begun, inSpan   bool
	stopped         bool
	cutShort        bool

	level     uint64
	stopLevel uint64 // for AtPeak, since several events may share the time To
	peak      level
	peakFrom  time.Duration
}

func newFold(selection Selection, sink stream.Sink) *fold {
	f := &fold{Selection: selection, sink: sink, choice: newChoice(selection.PIDs), inSpan: selection.From == 0}
	f.openBooks(len(selection.PIDs) > 0 && f.inSpan)
	return f
}

func (f *fold) openBooks(separateTotals bool) {
	f.books = monitor.New()
	if f.totals = f.books; separateTotals {
		f.totals = monitor.New()
	}
	f.totals.Watch(func(change snapshot.Change) { f.noteLevel(change.Time, change.TotalBytes) })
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
	if f.cutShort, err = scan(file, terminal, f.take); err != nil {
		return file.Explain(err)
	}
	if length := f.end - f.begin; max(f.From, f.peakFrom) > length {
		return fmt.Errorf("--from %s lies beyond the end of the recording, which lasts %s", max(f.From, f.peakFrom), length.Round(time.Millisecond))
	}
	return nil
}

func (f *fold) last() time.Duration {
	if f.To == nil || *f.To > math.MaxInt64-f.begin {
		return math.MaxInt64
	}
	return f.begin + *f.To
}

func (f *fold) take(batch []events.Event) error {
	f.end = batch[len(batch)-1].Time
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
	if _, restores := first[0].Detail.(*events.Checkpoint); !restores {
		f.apply(first)
		f.noteLevel(f.begin, 0)
		return nil
	}
	f.books.Apply(first)
	restored := f.books.Snapshot(snapshot.Query{}).Processes
	for i := range restored {
		f.choice.consider(restored[i].ID, &restored[i].Process)
	}
	if f.totals != f.books {
		narrowed := monitor.New()
		narrowed.Apply(first)
		first[0].Detail = narrowed.CheckpointOf(slices.Collect(maps.Keys(f.choice.chosen)))
		f.totals.Apply(first)
	}
	if f.inSpan {
		f.sink(first)
	}
	f.now = f.begin
	f.noteLevel(f.begin, f.totals.Snapshot(snapshot.Query{}).Memory.Outstanding)
	return f.books.Err()
}

func (f *fold) enterSpan() {
	definitions := f.books.Definitions()
	f.inSpan = true
	f.openBooks(len(f.PIDs) > 0)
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
	if chosen := f.choice.follow(batch); f.totals != f.books {
		batch = chosen
		f.totals.Apply(batch)
	}
	if f.inSpan {
		f.sink(batch)
	}
}

func (f *fold) result() (*Folded, error) {
	s := f.books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
	if err := f.choice.narrow(s); err != nil {
		return nil, err
	}
	if f.totals != f.books {
		replaceTotals(s, f.totals.Snapshot(snapshot.Query{Timelines: true}))
	}
	if f.AtPeak {
		s.Processes = slices.DeleteFunc(s.Processes, func(p snapshot.Process) bool { return p.Exited })
	}
	if f.From > 0 {
		dropWhatNeedsOlderObjects(s)
	}
	scope := report.Scope{Begin: f.begin, From: f.From, Partial: f.From > 0 || f.stopped || f.AtPeak, AtPeak: f.AtPeak, CutShort: f.cutShort}
	return &Folded{s, scope}, nil
}

// replaceTotals keeps what the drivers say of each device, which is of all processes.
func replaceTotals(s, totals *snapshot.Snapshot) {
	s.Memory, s.Timeline, s.Calls = totals.Memory, totals.Timeline, totals.Calls
	// A checkpoint cannot tell the joint peak of a few processes, and their gaps say so.
	for _, narrowed := range totals.Processes {
		if at := slices.IndexFunc(s.Processes, func(p snapshot.Process) bool { return p.ID == narrowed.ID }); at >= 0 {
			s.Processes[at].Gaps, s.Processes[at].Certainty = narrowed.Gaps, narrowed.Certainty
		}
	}
	for i := range s.Devices {
		device := &s.Devices[i]
		device.Memory, device.Timeline = snapshot.Usage{}, nil
		if at := slices.IndexFunc(totals.Devices, func(d snapshot.Device) bool { return d.ID == device.ID }); at >= 0 {
			device.Memory, device.Timeline = totals.Devices[at].Memory, totals.Devices[at].Timeline
		}
	}
}

// dropWhatNeedsOlderObjects removes the conclusions that rest on a whole figure.
func dropWhatNeedsOlderObjects(s *snapshot.Snapshot) {
	for i := range s.Devices {
		s.Devices[i].FullIn = nil
	}
	for i := range s.Processes {
		s.Processes[i].Findings = slices.DeleteFunc(s.Processes[i].Findings, func(f snapshot.Finding) bool {
			return f.Kind == snapshot.FindingIdleContext || f.Kind == snapshot.FindingUntracedGrowth
		})
	}
}
