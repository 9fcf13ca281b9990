package tui

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/tui/internal/pages"
)

// twoProcesses has sim hold 30 MiB in two buffers, and viewer 5 MiB.
func twoProcesses() (*script, *monitor.Monitor) {
	s := newScript(time.Millisecond)
	s.spawn(1, "sim")
	s.spawn(2, "viewer")
	s.create(1, 0xa0, 10*mib)
	s.create(1, 0xb0, 20*mib)
	s.create(2, 0xa0, 5*mib)
	return s, s.playInto(monitor.New())
}

func TestDownToOneObject(t *testing.T) {
	trace, books := twoProcesses()
	r := start(t, 100, 30, Options{Source: books})
	r.await("1001 ana opencl 30.0M 30.0M", "30.0M 100% sim.c:41 in load_frame")
	r.press("Enter Enter")
	r.await("1 site")
	r.press("Enter")
	r.await("0xb0 cl_mem device 20.0 MiB")
	r.press("Enter")
	r.await("20971520 bytes", "made 1 clCreateBuffer")
	trace.release(1, 0xb0)
	trace.playInto(books)
	r.await("no longer live")
	r.press("q")
	if err := <-r.ended; err != nil {
		t.Error(err)
	}
}

func TestPauseKeepsOneMomentOnEveryPage(t *testing.T) {
	trace, books := twoProcesses()
	r := start(t, 100, 30, Options{Source: books})
	r.press("Space")
	<-r.settled
	trace.create(2, 0xb0, 100*mib)
	trace.playInto(books)
	r.press("Down Enter Enter")
	r.await("PAUSED", "viewer › call sites", "5.0M")
	r.press("Space")
	r.await("105M")
}

func TestMarkShowsWhatHasComeSince(t *testing.T) {
	trace, books := twoProcesses()
	r := start(t, 100, 30, Options{Source: books})
	r.press("m")
	r.await("since mark", "still live: 0 objects")
	trace.create(1, 0xc0, 7*mib)
	trace.create(1, 0xd0, 9*mib)
	trace.release(1, 0xd0)
	trace.playInto(books)
	r.await("1001 ana opencl 7.0M 37.0M")
	r.press("o")
	r.await("0xc0", "1 live object made since the mark")
}

type stuckSource struct {
	snapshot.Source
	stuck   atomic.Bool
	waiting chan struct{}
	freed   chan struct{}
}

func (s *stuckSource) Snapshot(query snapshot.Query) *snapshot.Snapshot {
	if s.stuck.Swap(false) {
		close(s.waiting)
		<-s.freed
	}
	return s.Source.Snapshot(query)
}

func TestKeysDoNotWaitForTheLedger(t *testing.T) {
	_, books := twoProcesses()
	source := &stuckSource{Source: books, waiting: make(chan struct{}), freed: make(chan struct{})}
	defer close(source.freed)
	r := start(t, 100, 30, Options{Source: source})
	r.await("viewer")
	source.stuck.Store(true)
	<-source.waiting
	r.press("Down Enter")
	r.await("processes › 1002 viewer")
	r.press("q")
	if err := <-r.ended; err != nil {
		t.Error(err)
	}
}

func TestMouse(t *testing.T) {
	_, books := twoProcesses()
	r := start(t, 100, 30, Options{Source: books})
	r.await("viewer")
	row := strings.Count(r.text()[:strings.Index(r.text(), "1002")], "\n")
	r.InjectMouse(3, row, tcell.ButtonPrimary, tcell.ModNone)
	r.InjectMouse(3, row, tcell.ButtonNone, tcell.ModNone)
	r.await("■ 1002 viewer")
	r.InjectMouse(3, row, tcell.WheelUp, tcell.ModNone)
	r.await("■ 1001 sim")
}

func TestWriteReportNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SUDO_UID", "")
	if err := errors.Join(
		os.WriteFile("gpumemtop-1001.txt", []byte("mine"), 0o644),
		os.Symlink("elsewhere", "gpumemtop-1001-2.txt"),
	); err != nil {
		t.Fatal(err)
	}
	_, books := twoProcesses()
	r := start(t, 200, 30, Options{Source: books})
	r.press("m")
	r.await("still live: 0 objects")
	r.press("w")
	r.await("Wrote /", "/gpumemtop-1001-3.txt")
	written, _ := os.ReadFile("gpumemtop-1001-3.txt")
	if text := string(
		written,
	); !strings.Contains(text, "30.0 MiB") || !strings.Contains(text, "sim.c:41") ||
		strings.Contains(text, "viewer") {
		t.Errorf("the report is:\n%s", text)
	}
	if kept, _ := os.ReadFile("gpumemtop-1001.txt"); string(kept) != "mine" {
		t.Errorf("the old file now holds %q", kept)
	}
	if _, err := os.Stat("elsewhere"); err == nil {
		t.Error("a link was followed")
	}
}

func TestDeepenAndTheEndOfTheTrace(t *testing.T) {
	_, books := twoProcesses()
	done := make(chan struct{})
	r := start(t, 100, 30, Options{Source: books, Done: done, DoneText: "All have exited.", Deepen: func(pid int) error {
		if pid == 1002 {
			return errors.New("no room for probes")
		}
		return nil
	}})
	r.press("d")
	r.await("streams of 1001")
	r.press("Down d")
	r.await("no room for probes")
	close(done)
	r.await("All have exited.", "30.0M")
}

func TestFeedRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trace, books := twoProcesses()
		var deliveries atomic.Int32
		var busy atomic.Bool
		f := newFeed(books, func(pages.Data) {
			if deliveries.Add(1); busy.Load() {
				trace.release(1, 0xff)
				trace.playInto(books)
			}
		}, nil)
		f.fetch(pages.Request{})
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { f.run(t.Context()) })
		inAMinute := func() int32 {
			deliveries.Store(0)
			time.Sleep(time.Minute)
			synctest.Wait()
			return deliveries.Load()
		}
		inAMinute()
		idle := inAMinute()
		busy.Store(true)
		working := inAMinute()
		f.ask(pages.Request{Frozen: true})
		if paused := inAMinute(); idle != 30 || working < 110 || working > 120 || paused != 1 {
			t.Errorf("drawings in a minute: %d idle, %d busy, %d paused", idle, working, paused)
		}
	})
}

// recordedPeak lasts 9 s, with a call each second from the third.
func recordedPeak(t *testing.T) *playback.Player {
	s := newScript(time.Second)
	s.spawn(1, "sim")
	s.spawn(2, "viewer")
	s.create(1, 0xa0, 10*mib)
	s.create(1, 0xb0, 90*mib)
	s.release(1, 0xb0)
	s.add(
		events.Event{
			Op:      events.OpFail,
			Process: 1,
			Call:    1,
			Size:    900 * mib,
			Detail:  &events.Failure{Error: "CL_OUT_OF_RESOURCES", OutOfMemory: true},
		},
	)
	s.create(2, 0xa0, 5*mib)
	s.release(2, 0xa0)
	s.add(events.Event{Op: events.OpExit, Process: 1})

	var file bytes.Buffer
	writer, err := recording.NewWriter(&file, recording.WriterOptions{})
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "job.gmt")
	if err := errors.Join(writer.Write(s.events), writer.Close(), os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	player, err := playback.Open(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { player.Close() })
	return player
}

func TestSteeringARecording(t *testing.T) {
	r := start(t, 100, 30, Options{Source: recordedPeak(t)})
	for _, step := range [][]string{
		{"", "paused 0.000s", "No process has used a GPU"},
		{"p", "paused 4.000s", "100M 100M", "At the peak of all"},
		{".", "paused 5.000s", "10.0M 100M"},
		{",", "paused 4.999s", "100M 100M"},
		{"f", "paused 6.000s", "failed call 1 of 1: clCreateBuffer in 1001 sim"},
		{"Right", "paused 6.180s"},
		{"Left Left", "paused 5.820s"},
		{"$", "paused 9.000s", "(exited)"},
		{"Home Enter p", "paused 7.000s", "1002 viewer", "total 5.0M"},
		{"Esc 0", "paused 0.000s"},
		{"] ] ] ] ] [ Space", "paused 9.000s", "16×"},
		{"[ [ [ [ [ [ [ [ [ [ Space", "playing 0."},
	} {
		r.press(step[0])
		r.await(step[1:]...)
	}
}

func TestPrintOnceSeesEveryCallSoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		trace, books := twoProcesses()
		var printed strings.Builder
		err := printOnce(t.Context(), &printed, Options{Source: books, Sync: func() {
			trace.create(2, 0xb0, 100*mib)
			trace.playInto(books)
		}})
		if text := strings.Join(strings.Fields(printed.String()), " "); err != nil || !strings.Contains(text, "1002 ana opencl 105M 105M") {
			t.Errorf("printed %q, %v", text, err)
		}
	})
}

func TestF9ReachesThatProcessAndNoLaterOneWithItsPID(t *testing.T) {
	sleeper := exec.Command("sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sleeper.Process.Kill() }()
	current, err := procs.Describe(sleeper.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	earlier := current.Process
	earlier.Started = current.Started.Add(-time.Hour)
	s := newScript(time.Millisecond)
	s.add(events.Event{Process: 1, Detail: &earlier})
	s.add(events.Event{Process: 2, Detail: &current.Process})
	s.create(1, 0xa0, 20*mib)
	s.create(2, 0xa0, 10*mib)
	r := start(t, 100, 30, Options{Source: s.playInto(monitor.New())})
	r.await("10.0M")
	r.press("K Enter")
	r.await("Not done")
	r.press("Down K Right Enter")
	r.await("Sent SIGINT")
	if err := sleeper.Wait(); err == nil || err.Error() != "signal: interrupt" {
		t.Errorf("it ended with %v", err)
	}
}

func TestASavedJobIsItsOwnersAndHasNothingOfOthers(t *testing.T) {
	if testing.Short() {
		t.Skip("giving a file away needs root")
	}
	public := t.TempDir()
	t.Chdir(t.TempDir()) // which others cannot reach
	t.Setenv("TMPDIR", public)
	t.Setenv("SUDO_UID", "")
	s := newScript(time.Millisecond)
	for i, p := range []events.Process{
		{Name: "rank0", Job: "slurm:7", UID: new(uint32(4001))}, {Name: "rank1", Job: "slurm:7", UID: new(uint32(4001))},
		{Name: "unrelated", Job: "slurm:8", UID: new(uint32(4001))}, {Name: "stranger", Job: "slurm:7", UID: new(uint32(4002))},
	} {
		p.PID, p.User, p.Command = 1001+i, "ana", []string{p.Name, "argument"}
		s.add(events.Event{Process: events.ProcessID(1 + i), Detail: &p})
		s.create(events.ProcessID(1+i), 0xa0, uint64(9-i)*mib)
	}
	r := start(t, 200, 30, Options{Source: s.playInto(monitor.New())})
	r.await("stranger")
	r.press("W")
	path := filepath.Join(public, "gpumemtop-1001.gmt")
	r.await("Wrote " + path + ", which belongs to ana")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || info.Sys().(*syscall.Stat_t).Uid != 4001 {
		t.Fatalf("%+v, %v", info, err)
	}
	player, err := playback.Open(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer player.Close()
	var whole []string
	for _, p := range player.Whole().Processes {
		if p.Traced || slices.Contains(p.Command, "argument") {
			whole = append(whole, p.Name)
		}
	}
	if !slices.Equal(whole, []string{"rank0", "rank1"}) {
		t.Errorf("the recording has %q", whole)
	}
}
