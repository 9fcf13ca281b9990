// Package script reads a recording as a replay sees it. It does not link OpenCL.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

// Script is the part of a recording that concerns some processes.
type Script struct {
	// Figures are those of that part alone. Where the recording starts with a
	// checkpoint, they count from there, with what was live made at that moment.
	Figures        *snapshot.Snapshot
	CutShort       bool
	FromCheckpoint bool

	file   *recording.File
	choice selection.Choice
	// undone has the places in the stream of releases that turn out to fail.
	undone map[uint64]struct{}
}

// Open reads a recording once through, with a progress bar on terminal if that is one.
// It takes the processes with the PIDs or names and their descendants or, with neither, all.
func Open(path string, pids []int, terminal *os.File, names ...string) (*Script, error) {
	file, err := playback.OpenFile(path)
	if err != nil {
		return nil, err
	}
	s := &Script{file: file, undone: map[uint64]struct{}{}}
	if err := s.survey(playback.Selection{PIDs: pids, Names: names}, terminal); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

// Close closes the file.
func (s *Script) Close() error { return s.file.Close() }

func (s *Script) survey(part playback.Selection, terminal *os.File) error {
	if info, err := s.file.Stat(); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return s.file.Explain(errors.New("a replay reads its recording twice: save it to a file first"))
	}
	part, err := part.Resolve(s.file, terminal)
	if err != nil {
		return err
	}
	if len(part.Names) > 0 && len(part.PIDs) == 0 {
		return fmt.Errorf("the recording has no process called %q: gpumemtop report lists those that it has", part.Names[0])
	}
	s.choice = part.Choice()
	books, releases := monitor.New(), pendingReleases{}
	var place uint64
	err = s.scan(terminal, func(batch []events.Event) error {
		books.Apply(batch)
		for i := range batch {
			if failed, found := releases.follow(&batch[i], place); found {
				s.undone[failed] = struct{}{}
			}
			place++
		}
		if len(s.undone) > maxUndone {
			return s.file.Explain(fmt.Errorf("it has more than %d failed releases, the limit for a replay", maxUndone))
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.Figures = books.Snapshot(snapshot.Query{})
	return nil
}

// Each visits every event but the releases that failed.
func (s *Script) Each(visit func(*events.Event) error) error {
	var place uint64
	return s.scan(nil, func(batch []events.Event) error {
		for i := range batch {
			_, failed := s.undone[place]
			if place++; failed {
				continue
			}
			if err := visit(&batch[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Script) scan(terminal *os.File, visit func([]events.Event) error) (err error) {
	filter := selection.Of(s.choice)
	var refusal error // of visit, which is no fault of the file
	s.CutShort, err = playback.Scan(s.file, terminal, func(batch []events.Event) (err error) {
		if !s.choice.IsAll() {
			if batch, err = filter.Apply(batch); err != nil || len(batch) == 0 {
				return err
			}
		}
		if _, isCheckpoint := batch[0].Detail.(*events.Checkpoint); isCheckpoint {
			s.FromCheckpoint = true
			if batch, err = unfold(batch); err != nil {
				return err
			}
		}
		refusal = visit(batch)
		return refusal
	})
	if err != nil {
		return cmp.Or(refusal, s.file.Explain(err))
	}
	for _, pid := range s.choice.PIDs {
		if !filter.Found(pid) {
			return fmt.Errorf("the recording has no process with PID %d: gpumemtop report lists those that it has", pid)
		}
	}
	return nil
}
