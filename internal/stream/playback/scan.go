// Package playback folds a recording into the ledger's books: all of it or a part,
// at once or step by step.
package playback

import (
	"errors"
	"io"
	"os"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/cli/progress"
	"github.com/gpumemtop/gpumemtop/internal/host/invoker"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

var errNoEvents = errors.New("it ends before its first event")

// OpenFile opens a recording with the rights of the user who ran sudo, if one did; "-" is standard input.
func OpenFile(path string) (*recording.File, error) {
	return recording.OpenWith(path, invoker.OpenFile)
}

// Scan gives every event to visit, which may change them, with a progress bar on terminal if that
// is one. It leaves out all checkpoints but one that the recording starts with.
func Scan(file *recording.File, terminal *os.File, visit func([]events.Event) error) (cutShort bool, err error) {
	reader, err := file.Rewind()
	if err != nil {
		return false, err
	}
	reader.SkipCheckpoints()
	bar := progress.New(terminal, file.Size)
	defer bar.Erase()
	for empty := true; ; empty = false {
		batch, err := nextNamed(reader)
		switch {
		case errors.Is(err, io.EOF) && empty:
			return false, errNoEvents
		case errors.Is(err, io.EOF):
			return reader.CutShort(), nil
		case err != nil:
			return false, err
		}
		if err := visit(batch); err != nil {
			return false, err
		}
		bar.Show(reader.Offset())
	}
}

// canRaise reports whether an event can add to the memory outstanding.
func canRaise(e *events.Event) bool { return e.Op == events.OpCreate || e.Op == events.OpUndoRelease }
