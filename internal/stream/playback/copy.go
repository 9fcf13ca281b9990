package playback

import (
	"cmp"
	"io"
	"os"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/stream"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

// Copy writes a transformed recording, with checkpoints of its own. That of one that is cut short is too.
func Copy(out io.Writer, file *recording.File, transform stream.Transform, terminal *os.File) error {
	copier := recording.NewCheckpointingWriter(out, monitor.New())
	var unwritten error
	cutShort, err := Scan(file, terminal, func(batch []events.Event) error {
		batch, err := transform(batch)
		if err == nil {
			unwritten = copier.Write(batch)
		}
		return cmp.Or(err, unwritten)
	})
	if err != nil {
		return cmp.Or(unwritten, file.Explain(err))
	}
	return copier.Close(!cutShort)
}

// Save writes a recording of some processes, from the beginning to the end, with nothing private of others.
func (p *Player) Save(out io.Writer, choice selection.Choice) error {
	return Copy(out, p.file, selection.Of(choice).Apply, nil)
}

// SaveState is Player.Save for live books. Its recording holds their present state, timelines and all.
func SaveState(out io.Writer, books stream.Books, now time.Duration, choice selection.Choice) error {
	state, err := selection.Of(choice).Apply([]events.Event{{Time: now, Detail: books.Checkpoint()}})
	if err != nil {
		return err
	}
	writer, err := recording.NewWriter(out, recording.WriterOptions{})
	if err != nil {
		return err
	}
	return cmp.Or(writer.Write(state), writer.Close())
}
