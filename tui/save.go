package tui

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
)

// saveReport writes the report of one process at the moment on the screen, to a new
// file in the current folder. A mark limits sites and not totals, so it is left out.
func saveReport(source snapshot.Source, data pages.Data, p *snapshot.Process) (path string, err error) {
	view := *data.Snapshot
	if !data.Detailed(p.ID) || view.Since > 0 {
		view = *source.Snapshot(snapshot.Query{SitesOf: p.ID})
	}
	view.Processes = slices.DeleteFunc(slices.Clone(view.Processes), func(other snapshot.Process) bool { return other.ID != p.ID })

	var scope report.Scope
	if player, ok := source.(*playback.Player); ok {
		scope = report.Scope{Begin: player.Begin(), CutShort: player.CutShort(), Partial: view.Now < player.End()}
	}
	file, err := createNew(fmt.Sprintf("gpumemtop-%d", p.PID))
	if err != nil {
		return "", fmt.Errorf("%w; start gpumemtop in a folder that you can write to", err)
	}
	if err := errors.Join(report.Build(&view, scope).WriteText(file), file.Close()); err != nil {
		return "", err
	}
	return filepath.Abs(file.Name())
}

// createNew takes the first free name of STEM.txt, STEM-2.txt and so on.
func createNew(stem string) (*os.File, error) {
	for n, name := 1, stem+".txt"; ; n, name = n+1, fmt.Sprintf("%s-%d.txt", stem, n+1) {
		// Command lines may hold secrets, so the file is its owner's alone.
		file, err := invoker.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
	}
}
