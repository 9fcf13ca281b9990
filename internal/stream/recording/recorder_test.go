package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/findings"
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

func record(t *testing.T, stream []events.Event, redact bool) []byte {
	t.Helper()
	var file bytes.Buffer
	recorder := NewRecorder(&file, RecorderOptions{Books: monitor.New(), Redact: redact})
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
	path, data := filepath.Join(t.TempDir(), "run.gmt"), record(t, stream, false)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Open(path)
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
		recorder := NewRecorder(writerFunc(func([]byte) (int, error) { <-unstuck; return 0, io.ErrClosedPipe }), RecorderOptions{Books: monitor.New()})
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

func TestRedactionReachesCheckpoints(t *testing.T) {
	stream := churn(2*minEventsBetweenCheckpoints, time.Millisecond)
	stream[0].Detail = &events.Start{Host: "secret-host"}
	private := []events.Detail{
		&events.Process{PID: 42, Name: "sim", Command: []string{"/secret/sim", "--key=secret"}, User: "secret", Container: &events.Container{ID: "ab", Name: "secret", Pod: "secret", Namespace: "secret"}},
		&events.Stack{ID: 1, Note: "cannot open /home/secret user/lib.so: denied", Frames: []events.Frame{{Function: "(lambda at /secret/a.cc:3)", File: "/secret/a.cc", Module: "secret/sim"}}},
		&events.Libraries{Paths: []string{"/secret/libOpenCL.so"}},
		&events.Gap{Kind: events.GapUnhookedAPI, Detail: "Vulkan (~/secret/libvulkan.so)"},
		&events.Survivors{Children: []events.Survivor{{Name: "sshd: secret"}}},
	}
	for _, detail := range private {
		stream = slices.Insert(stream, 6, events.Event{Process: 1, Detail: detail})
	}
	everything := func(redact bool) (text string, checkpoints int) {
		got, _, err := decode(record(t, stream, redact))
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range got {
			if checkpoint, ok := e.Detail.(*events.Checkpoint); ok {
				text, checkpoints = text+string(checkpoint.State), checkpoints+1
			} else if process, ok := e.Detail.(*events.Process); ok {
				text += fmt.Sprint(process, process.Container)
			} else if e.Detail != nil {
				text += fmt.Sprint(e.Detail)
			}
		}
		return text, checkpoints
	}
	text, checkpoints := everything(true)
	if at := strings.Index(text, "secret"); at >= 0 || checkpoints == 0 {
		t.Errorf("%d checkpoints; a secret at %d", checkpoints, at)
	}
	for _, kept := range []string{"[sim]", "(lambda at a.cc:3) a.cc", "cannot open lib.so: denied", "[libOpenCL.so]", "Vulkan (libvulkan.so)"} {
		if !strings.Contains(text, kept) {
			t.Errorf("%q is gone", kept)
		}
	}
	if text, _ := everything(false); !strings.Contains(text, "--key=secret") {
		t.Error("redaction changed the stream that others read")
	}
}

func TestRedactionKeepsTheBlameOnTheUsersLine(t *testing.T) {
	own := events.Frame{Function: "step", File: "/home/secret/train.py", Line: 41, Python: true}
	for _, library := range []events.Frame{
		{Function: "forward", File: "/home/secret/lib/python3.12/site-packages/torch/nn/module.py", Python: true},
		{Function: "wrap", File: "/usr/lib/python3/dist-packages/six.py", Python: true},
		{Function: "run", File: "/secret/lib/python3.12/threading.py", Python: true},
		{Function: "alloc", Module: "/secret/site-packages/pyopencl/_cl.so"},
		{Function: "call", Module: "/secret/lib/python3.12/lib-dynload/_x.so"},
		{Function: "plan", Module: "/usr/lib/x86_64-linux-gnu/libfft.so"},
		{Function: "grow", Module: "/secret/sim", File: "/secret/include/c++/12/vector"},
		{Function: "Buffer", Module: "/secret/sim", File: "/secret/CL/opencl.hpp"},
		{Function: "gpu.New", Module: "/secret/sim", File: "/secret/go/pkg/mod/secret.org/gpu/new.go"},
	} {
		stack := redactedStack(events.Stack{Frames: []events.Frame{library, own}})
		if origin := findings.Origin(*stack); origin.File != "train.py" || strings.Contains(fmt.Sprint(stack), "secret") {
			t.Errorf("%+v is blamed in %+v", origin, stack)
		}
	}
}

func TestATitleLosesItsArguments(t *testing.T) {
	for title, want := range map[string]string{"/usr/bin/python3": "python3", "postgres: ana db": "postgres:", "/home/ana smith/sim": "", "chrome --dir=/a/b": "chrome"} {
		if got := programName(title); got != want {
			t.Errorf("%q became %q, not %q", title, got, want)
		}
	}
}

func TestACheckpointCannotBeRedacted(t *testing.T) {
	var file bytes.Buffer
	recorder := NewRecorder(&file, RecorderOptions{Books: monitor.New(), Redact: true})
	recorder.Apply([]events.Event{{Detail: monitor.New().Checkpoint()}})
	if _, err := recorder.Close(true); !errors.Is(err, errRedactCheckpoint) || file.Len() > 0 {
		t.Errorf("%v, with %d bytes written", err, file.Len())
	}
}
