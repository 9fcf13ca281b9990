package agreement

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
	"github.com/gpumemtop/gpumemtop/internal/stream/fanout"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/workload/replay/script"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A path gives the books of the launcher's family.
type path func(t *testing.T, s scenario) *monitor.Monitor

var paths = map[string]path{
	// Live, the source reports nobody else.
	"live": func(_ *testing.T, s scenario) *monitor.Monitor {
		stream, _ := s.stream(false)
		return booksOf(stream)
	},
	"recording": func(t *testing.T, s scenario) *monitor.Monitor {
		stream, _ := s.stream(true)
		return fold(t, save(t, stream))
	},
	"dump":    func(t *testing.T, s scenario) *monitor.Monitor { return fold(t, save(t, dump(s))) },
	"connect": connect,
	"replay": func(t *testing.T, s scenario) *monitor.Monitor {
		stream, _ := s.stream(true)
		steps, err := script.Open(save(t, stream), []int{launcherPID}, nil)
		must(t, err)
		books := monitor.New()
		must(t, errors.Join(steps.Each(func(e *events.Event) error {
			books.Apply([]events.Event{*e})
			return nil
		}), steps.Close()))
		return books
	},
}

func booksOf(stream []events.Event) *monitor.Monitor {
	books := monitor.New()
	books.Apply(stream)
	return books
}

func dump(s scenario) []events.Event {
	stream, middle := s.stream(true)
	return slices.Concat([]events.Event{{Time: stream[middle-1].Time, Detail: booksOf(stream[:middle]).Checkpoint()}},
		stream[middle:])
}

func save(t *testing.T, stream []events.Event) (name string) {
	var data bytes.Buffer
	w, err := recording.NewWriter(&data, recording.WriterOptions{})
	must(t, err)
	name = filepath.Join(t.TempDir(), "job.gmt")
	must(t, errors.Join(w.Write(stream), w.Close(), os.WriteFile(name, data.Bytes(), 0o600)))
	return name
}

func fold(t *testing.T, name string) *monitor.Monitor {
	file, err := playback.OpenFile(name)
	must(t, err)
	defer file.Close()
	books := monitor.New()
	_, err = playback.Fold(file, playback.Selection{PIDs: []int{launcherPID}}, books.Apply, nil)
	must(t, err)
	return books
}

func connect(t *testing.T, s scenario) *monitor.Monitor {
	stream, middle := s.stream(true)
	socket, hub, books := filepath.Join(t.TempDir(), "s"), fanout.New(monitor.New()), monitor.New()
	listener, err := remote.Listen(socket)
	must(t, err)
	defer listener.Close()
	defer hub.Close()
	listener.Serve(remote.Service{Hub: hub, Sync: func() {}})
	hub.Apply(stream[:middle])
	client, err := remote.Connect(socket, []int{launcherPID}, books.Apply)
	must(t, err)
	hub.Apply(stream[middle:])
	client.Sync()
	must(t, client.Close())
	return books
}
