package playback

import (
	"errors"
	"io"
	"os"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

// Lists that Open gathers stop at these sizes.
const (
	maxFailures   = 1 << 16
	maxStackBytes = 128 << 20
)

// Player shows a recording as it was at any moment. It is a snapshot.Source, and
// safe for concurrent use. Its times count from the start of the trace.
type Player struct {
	file       *recording.File
	begin, end time.Duration
	cutShort   bool
	failures   []time.Duration
	whole      *snapshot.Snapshot
	peak       level
	// stacks are named some time after their first use; a player names them at once. They
	// have no owner here, since books take no stack of a process that has yet to start.
	stacks []events.Event

	books    atomic.Pointer[monitor.Monitor]
	position atomic.Int64

	moving   sync.Mutex
	marks    []recording.Mark
	reader   *recording.Reader
	pending  []events.Event // read, and not yet applied
	lastStep time.Duration
}

// Open reads a recording once, with a progress bar on terminal if that is one, and
// leaves the player at its beginning.
func Open(path string, terminal *os.File) (*Player, error) {
	file, err := OpenFile(path)
	if err != nil {
		return nil, err
	}
	p := &Player{file: file}
	if err := p.survey(terminal); err != nil {
		return nil, errors.Join(file.Explain(err), file.Close())
	}
	return p, nil
}

func (p *Player) survey(terminal *os.File) (err error) {
	if p.marks, err = p.file.Marks(); err != nil {
		return err
	}
	first, stackBytes := true, 0
	p.cutShort, err = Scan(p.file, terminal, func(batch []events.Event) error {
		if first {
			p.begin, first = beginning(&batch[0]), false
		}
		p.end = batch[len(batch)-1].Time
		for i := range batch {
			if batch[i].Op == events.OpFail && len(p.failures) < maxFailures {
				p.failures = append(p.failures, batch[i].Time)
			}
			if stack, ok := batch[i].Detail.(*events.Stack); ok && stackBytes < maxStackBytes {
				p.stacks, stackBytes = append(p.stacks, events.Event{Detail: stack}), stackBytes+sizeOf(stack)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := p.seek(p.end); err != nil {
		return err
	}
	p.whole = p.Snapshot(snapshot.Query{Timelines: true})
	p.peak = level{p.whole.Memory.PeakAt, p.whole.Memory.Peak}
	if p.peak.at < p.begin {
		if p.peak, _, err = findPeak(p.file, Selection{}, terminal); err != nil {
			return err
		}
	}
	return p.seek(p.begin)
}

// sizeOf is roughly the memory that a stack takes.
func sizeOf(stack *events.Stack) int {
	const fixed = 128
	size := fixed + len(stack.Note)
	for _, f := range stack.Frames {
		size += fixed + len(f.Function) + len(f.File) + len(f.Module) + len(f.BuildID)
	}
	return size
}

// beginning is 0 but for a stream that starts in the middle of a trace.
func beginning(first *events.Event) time.Duration {
	if _, ok := first.Detail.(*events.Checkpoint); ok {
		return first.Time
	}
	return 0
}

// Close closes the file.
func (p *Player) Close() error { return p.file.Close() }

// Begin is the earliest position.
func (p *Player) Begin() time.Duration { return p.begin }

// End is the latest position.
func (p *Player) End() time.Duration { return p.end }

// Position is the moment that the player shows.
func (p *Player) Position() time.Duration { return time.Duration(p.position.Load()) }

// CutShort reports whether the recording lacks its end.
func (p *Player) CutShort() bool { return p.cutShort }

// Whole is the state at the end, with timelines and without sites.
func (p *Player) Whole() *snapshot.Snapshot { return p.whole }

// Failures lists when calls failed, in order.
func (p *Player) Failures() []time.Duration { return p.failures }

// Snapshot is the state at the player's position.
func (p *Player) Snapshot(query snapshot.Query) *snapshot.Snapshot {
	return p.books.Load().Snapshot(query)
}

// Objects pages through those that are live at the player's position.
func (p *Player) Objects(query snapshot.ObjectQuery) snapshot.ObjectPage {
	return p.books.Load().Objects(query)
}

// History is that of an object up to the player's position.
func (p *Player) History(process events.ProcessID, object snapshot.ObjectID) (snapshot.History, bool) {
	return p.books.Load().History(process, object)
}

func (p *Player) move(how func() error) error {
	p.moving.Lock()
	defer p.moving.Unlock()
	if err := how(); err != nil {
		p.reader = nil // so that the next move starts afresh
		return p.file.Explain(err)
	}
	return nil
}

// Seek shows the state after all events up to a time.
func (p *Player) Seek(to time.Duration) error { return p.move(func() error { return p.seek(to) }) }

// Step goes past the next call or exit.
func (p *Player) Step() error {
	return p.move(func() error {
		stepped := false
		return p.advance(p.books.Load(), func(e *events.Event) bool {
			if stepped {
				return e.Traits&events.SameCall != 0
			}
			stepped = e.Op != events.OpInfo
			return true
		})
	})
}

// StepBack goes to just before the last call or exit.
func (p *Player) StepBack() error { return p.move(func() error { return p.seek(p.lastStep - 1) }) }

// SeekPeak goes to the event that made the recording's highest total, though others may share its time.
func (p *Player) SeekPeak() error {
	return p.move(func() error {
		if err := p.seek(p.peak.at - 1); err != nil {
			return err
		}
		for reached := false; !reached && p.Snapshot(snapshot.Query{}).Memory.Outstanding < p.peak.bytes; {
			raised := false
			err := p.advance(p.books.Load(), func(e *events.Event) bool {
				wanted := !raised && e.Time <= p.peak.at
				raised = raised || (wanted && canRaise(e))
				return wanted
			})
			if err != nil {
				return err
			}
			reached = !raised
		}
		return nil
	})
}

func (p *Player) seek(to time.Duration) (err error) {
	to = min(max(to, p.begin), p.end)
	usable := sort.Search(len(p.marks), func(i int) bool { return p.marks[i].Time > to })
	books := p.books.Load()
	if p.reader == nil || to < p.Position() || (usable > 0 && p.marks[usable-1].Time > p.Position()) {
		if books, err = p.restart(usable); err != nil {
			return err
		}
	}
	if err := p.advance(books, func(e *events.Event) bool { return e.Time <= to }); err != nil {
		return err
	}
	books.Apply([]events.Event{{Time: to}})
	p.books.Store(books)
	p.position.Store(int64(to))
	return nil
}

// restart opens new books at the last of the first usable marks, or else at the start.
func (p *Player) restart(usable int) (books *monitor.Monitor, err error) {
	if usable > 0 {
		p.reader, err = p.file.From(p.marks[usable-1])
	} else {
		p.reader, err = p.file.Rewind()
	}
	if err != nil {
		return nil, err
	}
	p.reader.SkipCheckpoints()
	if p.pending, err = nextNamed(p.reader); err != nil {
		return nil, err
	}
	books, at := monitor.New(), beginning(&p.pending[0])
	books.Apply(p.pending[:1])
	if books.Err() != nil && usable > 0 {
		p.marks = nil // of another release, and only a short cut
		return p.restart(0)
	}
	p.pending, p.lastStep = p.pending[1:], at
	for i := range p.stacks {
		p.stacks[i].Time = at
	}
	books.Apply(p.stacks)
	return books, books.Err()
}

// advance applies events for as long as they are wanted.
func (p *Player) advance(books *monitor.Monitor, wanted func(*events.Event) bool) (err error) {
	if p.reader == nil {
		return errors.New("it could not be read a moment ago: seek to try again")
	}
	for {
		n := 0
		for ; n < len(p.pending) && wanted(&p.pending[n]); n++ {
			if p.pending[n].Op != events.OpInfo {
				p.lastStep = p.pending[n].Time
			}
		}
		if n > 0 {
			books.Apply(p.pending[:n])
			p.position.Store(int64(p.pending[n-1].Time))
		}
		if p.pending = p.pending[n:]; len(p.pending) > 0 {
			return nil
		}
		if p.pending, err = nextNamed(p.reader); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
