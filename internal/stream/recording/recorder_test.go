package recording

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func readAll(t *testing.T, r *Reader) (stream []events.Event) {
	t.Helper()
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return stream
		} else if err != nil {
			t.Fatal(err)
		}
		stream = append(stream, batch...)
	}
}

func record(t *testing.T, stream []events.Event) []byte {
	t.Helper()
	var file bytes.Buffer
	recorder := NewRecorder(&file, RecorderOptions{Books: monitor.New()})
	for batch := range slices.Chunk(stream, 1000) {
		recorder.Apply(batch)
	}
	if summary, err := recorder.Close(true); err != nil || summary != (Summary{uint64(len(stream)), uint64(file.Len())}) {
		t.Fatalf("%+v, error %v", summary, err)
	}
	return file.Bytes()
}

func figures(t *testing.T, stream []events.Event) *snapshot.Snapshot {
	t.Helper()
	books := monitor.New()
	if books.Apply(stream); books.Err() != nil {
		t.Fatal(books.Err())
	}
	return books.Snapshot(snapshot.Query{AllSites: true, Timelines: true})
}

func TestAnyCheckpointAndItsTailEqualTheWholeRun(t *testing.T) {
	stream := churn(200_000, time.Millisecond)
	path, data := filepath.Join(t.TempDir(), "run.gmt"), record(t, stream)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := OpenWith(path, os.OpenFile)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	marks, err := file.Marks()
	if err != nil || len(marks) < 2 {
		t.Fatalf("%d checkpoints, error %v", len(marks), err)
	}
	want := figures(t, stream)
	for _, mark := range marks {
		tail, err := file.From(mark)
		if err != nil {
			t.Fatal(err)
		}
		if got := figures(t, readAll(t, tail)); !reflect.DeepEqual(got, want) {
			t.Errorf("from %v: %+v, not %+v", mark, got.Memory, want.Memory)
		}
	}
	if plain := len(encode(t, stream, len(stream))); len(data) > plain*5/4 {
		t.Errorf("checkpoints take the file from %d to %d bytes", plain, len(data))
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestAnEventReachesTheFileWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var file bytes.Buffer
		recorder := NewRecorder(&file, RecorderOptions{Books: monitor.New()})
		recorder.Apply(churn(10, time.Millisecond))
		time.Sleep(time.Second - 1)
		synctest.Wait()
		if got, cutShort, err := decode(file.Bytes()); len(got) != 10 || !cutShort || err != nil {
			t.Errorf("%d events, cut short %v, error %v", len(got), cutShort, err)
		}
		if _, err := recorder.Close(false); err != nil {
			t.Fatal(err)
		}
		if _, cutShort, _ := decode(file.Bytes()); !cutShort {
			t.Error("a stream that broke off must stay marked")
		}
	})
}

func TestAStuckDiskHoldsTheStreamOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstuck := make(chan struct{})
		defer close(unstuck)
		recorder := NewRecorder(
			writerFunc(func([]byte) (int, error) { <-unstuck; return 0, io.ErrClosedPipe }),
			RecorderOptions{Books: monitor.New()},
		)
		began, batch := time.Now(), make([]events.Event, queuedEvents/4)
		for i := range 20 {
			if recorder.Apply(batch); i < 4 && time.Since(began) > 0 {
				t.Fatal("the stream was held before the queue was full")
			}
		}
		if _, err := recorder.Close(true); !errors.Is(err, errStalled) || time.Since(began) != patience {
			t.Errorf("%v, after %v", err, time.Since(began))
		}
	})
}

func TestAFullDiskEndsTheRecording(t *testing.T) {
	recorder := NewRecorder(writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC }), RecorderOptions{Books: monitor.New()})
	recorder.Apply(churn(10, time.Millisecond))
	<-recorder.Stopped().Done()
	if _, err := recorder.Close(true); !errors.Is(err, syscall.ENOSPC) {
		t.Error(err)
	}
}
