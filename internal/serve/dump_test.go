package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/serve/remote"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/stream/selection"
)

func TestDumpsAreSpacedAndMissNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, dir := newTestServer(t, 5*time.Minute, 1<<20)
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan struct{})
		go func() { s.dumper.run(ctx, func() {}); close(ended) }()
		after := func(wait time.Duration, wantDumps uint64, event events.Event) {
			t.Helper()
			if time.Sleep(wait); s.dumper.saved.Load() != wantDumps {
				t.Fatalf("%d dumps after %v, want %d", s.dumper.saved.Load(), time.Since(s.started), wantDumps)
			}
			s.send(event)
		}
		after(0, 0, fail(7, false)) // not for lack of memory
		after(10*time.Second, 0, fail(1, true))
		after(10*time.Second, 1, fail(2, true))
		after(10*time.Second, 1, fail(3, true))
		after(50*time.Second, 2, fail(4, true))
		stop()
		<-ended

		paths, _ := filepath.Glob(dir + "/f*")
		if len(paths) != 3 || filepath.Base(paths[0]) != "failure-20000101T000010.000Z-pid42.gmt" {
			t.Fatalf("got %q", paths)
		}
		for i, want := range [][]uint64{{7, 1}, {7, 1, 2, 3}, {7, 1, 2, 3, 4}} {
			data, err := os.ReadFile(paths[i])
			must(t, err)
			if _, _, failures := fold(t, data); !slices.Equal(failures, want) {
				t.Errorf("dump %d has failures %v, want %v", i, failures, want)
			}
		}
	})
}

func TestOldestDumpsMakeRoom(t *testing.T) {
	s, path := newTestServer(t, time.Hour, 1<<20)
	s.send(churn(1000)...)
	data, dir := captured(t, s), s.dumper.dir
	past, err := s.dumper.history.capture()
	must(t, err)
	must(t, os.WriteFile(path+"/failure-notes.gmt", data, 0o600))
	save := func(second int) error {
		_, err := dir.save(past, remote.Dump{Time: time.Unix(int64(second), 0), PID: second})
		return err
	}

	dir.maxBytes = int64(len(data)) * 5 / 2
	for second := range 5 {
		must(t, save(second))
	}
	dir.maxBytes = 100
	if err := save(9); err == nil || !strings.Contains(err.Error(), "--dump-limit") {
		t.Errorf("a dump over the limit: %v", err)
	}
	const want = "[- .dumps.json - failure-19700101T000003.000Z-pid3.gmt - failure-19700101T000004.000Z-pid4.gmt - failure-notes.gmt]"
	if entries, _ := os.ReadDir(path); fmt.Sprint(entries) != want {
		t.Errorf("got %v", entries)
	}

	dir.maxBytes = 1 << 30
	for second := range maxDumps + 5 {
		must(t, save(10+second))
	}
	if entries, _ := os.ReadDir(path); len(entries) != maxDumps+2 {
		t.Errorf("%d files", len(entries))
	}
}

func TestAUsersDumpNamesANeighbourThatNoDriverHas(t *testing.T) {
	s, _ := newTestServer(t, time.Hour, 1<<20)
	failed := fail(100, true)
	failed.Process = 2
	s.send(events.Event{Process: 2, Detail: &events.Process{PID: 43, UID: new(uint32(7))}}, create(5000), failed, create(1))
	var own bytes.Buffer
	must(t, recording.Rewrite(&own, selection.OfUser(7).Apply, bytes.NewReader(captured(t, s))))
	end, _, _ := fold(t, own.Bytes())
	if holders := end.Processes[1].Failures[0].Holders; len(holders) != 1 || holders[0].PID != 42 || *holders[0].Traced != 5000 {
		t.Errorf("the holders are %+v", holders)
	}
}

func TestWhichFailuresAreDumped(t *testing.T) {
	for _, c := range []struct {
		failure events.Failure
		size    uint64
		want    remote.Cause
	}{
		{events.Failure{OutOfMemory: true}, 0, remote.OutOfMemory},
		{events.Failure{TooLarge: true}, 300 << 30, remote.TooLarge},
		{events.Failure{Unsure: true}, 1 << 30, remote.UnknownCause},
		{events.Failure{Unsure: true}, 4096, ""},
		{events.Failure{Host: true}, 1 << 30, ""},
		{events.Failure{Error: "CL_INVALID_VALUE"}, 1 << 30, ""},
	} {
		if got := causeOf(&c.failure, c.size); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestEachUserGetsADumpThatNamesWhoDidNotRecover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newTestServer(t, 5*time.Minute, 1<<20)
		go s.dumper.run(t.Context(), func() {})
		runOut := func(id events.ProcessID, uid uint32, retries bool) {
			failed, retried := fail(100, true), create(100)
			failed.Process, retried.Process = id, id
			if s.send(events.Event{Process: id, Detail: &events.Process{PID: int(id), UID: &uid}}, failed); retries {
				s.send(retried)
			}
		}
		runOut(2, 1000, true)
		time.Sleep(5 * time.Second)
		runOut(3, 1001, true)
		runOut(4, 1001, false)
		time.Sleep(5 * time.Second)
		dumps, err := s.dumper.dir.List()
		must(t, err)
		var got []string
		for _, dump := range dumps {
			got = append(got, fmt.Sprint(dump.PID, *dump.UID, " ", dump.Cause))
		}
		if want := []string{"2 1000 recovered", "4 1001 out of memory"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// A dump is its user's letter, in lower case if it is of a recovered failure, and a number. Four fit.
func TestWhichDumpsAreEvicted(t *testing.T) {
	dump := func(name string) storedDump {
		cause := remote.OutOfMemory
		if name[0] >= 'a' {
			cause = remote.Recovered
		}
		return storedDump{remote.Dump{Name: name, UID: new(uint32(name[0] | 0x20)), Cause: cause}, 25}
	}
	for _, c := range []struct{ stored, fresh, want string }{
		{"A1 B2 B3", "b4", ""},
		{"A1 b2 b3 b4", "b5", "b2"},
		{"A1 a2 B3 B4", "b5", "refused"},
		{"A1 A2 A3 b4", "A5", "b4"},
		{"A1 B2 B3 B4", "C5", "B2"},
		{"A1 B2 C3 D4", "D5", "D4"},
		{"A1 B2 C3 D4", "E5", "A1"},
	} {
		var stored []storedDump
		for name := range strings.FieldsSeq(c.stored) {
			stored = append(stored, dump(name))
		}
		got := ""
		evicted, err := evictions(stored, dump(c.fresh), 100)
		if errors.Is(err, errWouldEvict) {
			got = "refused"
		}
		for _, victim := range evicted {
			got += victim.Name
		}
		if got != c.want {
			t.Errorf("%s, then %s: got %q, want %q", c.stored, c.fresh, got, c.want)
		}
	}
}

func TestAFullDiskCostsOnlyTheDumpsOfThatTime(t *testing.T) {
	testrig.NeedRoot(t)
	s, _ := newTestServer(t, time.Hour, 1<<20)
	past, err := s.dumper.history.capture()
	must(t, err)
	path := t.TempDir()
	must(t, syscall.Mount("tmpfs", path, "tmpfs", 0, "size=256k"))
	defer func() { _ = syscall.Unmount(path, syscall.MNT_DETACH) }()
	must(t, os.WriteFile(path+"/filler", make([]byte, 256<<10), 0o600))

	dir, err := openDumpDir(path, 1<<30)
	must(t, err)
	defer dir.root.Close()
	_, err = dir.save(past, remote.Dump{PID: 1})
	if entries, _ := os.ReadDir(path); !errors.Is(err, syscall.ENOSPC) || len(entries) != 1 {
		t.Errorf("got %v, and the files %v", err, entries)
	}
	must(t, os.Remove(path+"/filler"))
	_, err = dir.save(past, remote.Dump{PID: 2})
	must(t, err)
}
