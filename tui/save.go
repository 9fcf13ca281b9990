package tui

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
	"github.com/gpumemtop/gpumemtop/internal/views/text"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
)

// saveReport writes the report of one process at the moment on the screen, to a new
// file in the current folder. A mark limits sites and not totals, so it is left out.
func saveReport(source snapshot.Source, data pages.Data, p *snapshot.Process) (path string, err error) {
	view := *data.Snapshot
	if !data.Detailed(p.ID) || view.Since > 0 {
		view = *source.Snapshot(snapshot.Query{SitesOf: p.ID})
	}
	index := slices.IndexFunc(view.Processes, func(other snapshot.Process) bool { return other.ID == p.ID })
	if index < 0 {
		return "", errors.New("this process has been forgotten")
	}
	view.Processes, p = view.Processes[index:index+1], &view.Processes[index]
	view.Findings, view.Peak, view.Gaps, view.Certainty = p.Findings, p.Peak, p.Gaps, p.Certainty

	var scope snapshot.Scope
	if player, ok := source.(*playback.Player); ok {
		scope = snapshot.Scope{Begin: player.Begin(), CutShort: player.CutShort(), Partial: view.Now < player.End()}
	}
	file, err := createNew(fmt.Sprintf("gpumemtop-%d", p.PID), ".txt")
	if err != nil {
		return "", err
	}
	if err := errors.Join(text.Write(file, &view, scope, text.Options{Verbose: true}), file.Close()); err != nil {
		return "", err
	}
	return filepath.Abs(file.Name())
}

// saveJob writes a recording of one job to a new file. Root gives that file to the
// job's owner, in a folder that the owner can reach.
func saveJob(source snapshot.Source, s *snapshot.Snapshot, p *events.Process) (path string, err error) {
	folder, err := os.Getwd()
	if err != nil {
		return "", err
	}
	handOver := os.Geteuid() == 0 && p.UID != nil && *p.UID != 0
	if handOver && !reachable(folder, *p.UID) {
		folder = os.TempDir()
	}
	file, err := createNew(filepath.Join(folder, fmt.Sprintf("gpumemtop-%d", p.PID)), ".gmt")
	if err != nil {
		return "", err
	}
	if err = record(file, source, jobOf(s, p)); err == nil && handOver {
		err = file.Chown(int(*p.UID), -1)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, invoker.Do(func() error { return os.Remove(file.Name()) }))
	}
	if handOver {
		return file.Name() + ", which belongs to " + cmp.Or(p.User, "its owner"), nil
	}
	return file.Name(), nil
}

// jobOf chooses a process and its owner's other processes in the same job, with their descendants.
func jobOf(s *snapshot.Snapshot, p *events.Process) selection.Choice {
	choice := selection.Choice{PIDs: []int{p.PID}, Started: map[int]time.Time{p.PID: p.Started}}
	for i := range s.Processes {
		other := &s.Processes[i]
		sameOwner := p.UID != nil && other.UID != nil && *other.UID == *p.UID
		if _, chosen := choice.Started[other.PID]; !chosen && sameOwner && p.Job != "" && other.Job == p.Job {
			choice.PIDs, choice.Started[other.PID] = append(choice.PIDs, other.PID), other.Started
		}
	}
	return choice
}

func record(w io.Writer, source snapshot.Source, job selection.Choice) error {
	switch kept := source.(type) {
	case *playback.Player:
		return kept.Save(w, job)
	case stream.Books:
		return playback.SaveState(w, kept, source.Snapshot(snapshot.Query{}).Now, job)
	}
	return errors.ErrUnsupported
}

// reachable reports whether a user surely may open files in a folder. It does not look at groups.
func reachable(folder string, uid uint32) bool {
	var stat unix.Stat_t
	if unix.Stat(folder, &stat) != nil || stat.Uid != uid && stat.Mode&unix.S_IXOTH == 0 {
		return false
	}
	return folder == "/" || reachable(filepath.Dir(folder), uid)
}

// createNew takes the first free name of STEM.txt, STEM-2.txt and so on.
func createNew(stem, ending string) (*os.File, error) {
	for n, name := 1, stem+ending; ; n, name = n+1, fmt.Sprintf("%s-%d%s", stem, n+1, ending) {
		// Command lines may hold secrets, so the file is its owner's alone.
		file, err := invoker.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("%w; start gpumemtop in a folder that you can write to", err)
		}
	}
}
