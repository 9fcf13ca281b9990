package serve

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newTestServer has no sockets, so that it can run on synctest's clock.
func newTestServer(t *testing.T, span time.Duration, maxBytes int) (s *Server, dumps string) {
	s, dumps = newUnopened(Options{}), t.TempDir()
	dir, err := openDumpDir(dumps, 1<<30)
	must(t, err)
	s.dumper = newDumper(startHistory(s.hub, span, maxBytes), dir, s.books, slog.New(slog.DiscardHandler))
	t.Cleanup(s.Close)
	s.send(events.Event{Detail: &events.Start{Host: "node7"}}, events.Event{Process: 1, Detail: &events.Process{PID: 42}})
	return s, dumps
}

func (s *Server) send(batch ...events.Event) {
	for i := range batch {
		batch[i].Time = time.Since(s.started)
	}
	s.Apply(batch)
}

func create(size uint64) events.Event {
	return events.Event{Op: events.OpCreate, Process: 1, Type: 1, Kind: events.KindDevice, Handle: rand.Uint64(), Size: size}
}

func fail(size uint64, outOfMemory bool) events.Event {
	return events.Event{Op: events.OpFail, Process: 1, Size: size, Detail: &events.Failure{OutOfMemory: outOfMemory}}
}

// fold returns the books at the end of a recording, when it begins, and its failures.
func fold(t *testing.T, data []byte) (end *snapshot.Snapshot, begin time.Duration, failures []uint64) {
	t.Helper()
	reader, err := recording.NewReader(bytes.NewReader(data))
	must(t, err)
	books := monitor.New()
	for begin = -1; ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) && !reader.CutShort() {
			must(t, books.Err())
			return books.Snapshot(snapshot.Query{}), begin, failures
		}
		must(t, err)
		if books.Apply(batch); begin < 0 {
			begin = batch[0].Time
		}
		for _, event := range batch {
			if event.Op == events.OpFail {
				failures = append(failures, event.Size)
			}
		}
	}
}

func captured(t *testing.T, s *Server) []byte {
	t.Helper()
	past, err := s.dumper.history.capture()
	must(t, err)
	var file bytes.Buffer
	if must(t, past.writeTo(&file)); int64(file.Len()) != past.size() {
		t.Errorf("%d bytes, where %d were foretold", file.Len(), past.size())
	}
	return file.Bytes()
}
