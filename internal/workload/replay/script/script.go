// Package script reads a recording as a replay sees it. It does not link OpenCL.
package script

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/progress"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

// Script is the part of a recording that concerns some processes.
type Script struct {
	// Figures are those of that part alone. Where the recording starts with a
	// checkpoint, they count from there, with what was live made at that moment.
	Figures        *snapshot.Snapshot
	CutShort       bool
	FromCheckpoint bool

	file *recording.File
	pids []int
	// undone has the places in the stream of releases that turn out to fail.
	undone map[uint64]struct{}
}

// Open reads a recording once through, with a progress bar on terminal if that is one.
// With no PIDs it takes all processes.
func Open(path string, pids []int, terminal *os.File) (*Script, error) {
	file, err := recording.Open(path)
	if err != nil {
		return nil, err
	}
	s := &Script{file: file, pids: pids, undone: map[uint64]struct{}{}}
	if err := s.survey(terminal); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

// Close closes the file.
func (s *Script) Close() error { return s.file.Close() }

func (s *Script) survey(terminal *os.File) error {
	if info, err := s.file.Stat(); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return s.file.Explain(errors.New("a replay reads its recording twice: save it to a file first"))
	}
	books, releases := monitor.New(), pendingReleases{}
	var place uint64
	err := s.scan(terminal, func(batch []events.Event) error {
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
	for _, pid := range s.pids {
		if !slices.ContainsFunc(s.Figures.Processes, func(p snapshot.Process) bool { return p.PID == pid }) {
			return fmt.Errorf("the recording has no process with PID %d: gpumemtop report lists those that it has", pid)
		}
	}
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

func (s *Script) scan(terminal *os.File, visit func([]events.Event) error) error {
	reader, err := s.file.Rewind()
	if err != nil {
		return s.file.Explain(err)
	}
	reader.SkipCheckpoints()
	bar := progress.New(terminal, s.file.Size)
	defer bar.Erase()
	chosen := map[events.ProcessID]bool{0: true}
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			s.CutShort = reader.CutShort()
			return nil
		}
		if err != nil {
			return s.file.Explain(err)
		}
		if _, isCheckpoint := batch[0].Detail.(*events.Checkpoint); isCheckpoint {
			s.FromCheckpoint = true
			if batch, err = unfold(batch); err != nil {
				return s.file.Explain(err)
			}
		}
		if len(s.pids) > 0 {
			batch = s.choose(batch, chosen)
		}
		if err := visit(batch); err != nil {
			return err
		}
		bar.Show(reader.Offset())
	}
}

func (s *Script) choose(batch []events.Event, chosen map[events.ProcessID]bool) []events.Event {
	kept := batch[:0]
	for _, e := range batch {
		switch detail := e.Detail.(type) {
		case *events.Process:
			if slices.Contains(s.pids, detail.PID) {
				chosen[e.Process] = true
			}
		case *events.DriverSample:
			continue // it names other processes
		}
		if chosen[e.Process] {
			kept = append(kept, e)
		}
	}
	return kept
}
