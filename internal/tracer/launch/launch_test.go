package launch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/host/clock"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The test program plays the stub and the companion too, and the agent needs no root.
func TestStatusIsAsAShellGivesIt(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "forbidden"), nil, 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "bare"), []byte("exit 9\n"), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("SUDO_UID", "")
	for _, c := range []struct {
		args    []string
		status  int
		started bool
	}{
		{[]string{"sh", "-c", "exit 7"}, 7, true},
		{[]string{"sh", "-c", "kill -TERM $$"}, 143, true},
		{[]string{"bare"}, 9, true},
		{[]string{"forbidden"}, 126, false},
		{[]string{"no-such-command"}, 127, false},
	} {
		told := 0
		count := func(batch []events.Event) { told += len(batch) }
		status, err := Trace(Command{Args: c.args, Source: Agent}, tracer.Options{}, count)
		if notStarted := new(StartError); errors.As(err, &notStarted) {
			status, err = notStarted.Status, nil
		}
		if status != c.status || err != nil || (told > 0) != c.started {
			t.Errorf("%q: status %d, error %v and %d events; want status %d", c.args, status, err, told, c.status)
		}
	}
}

func TestChoiceOfSource(t *testing.T) {
	refused := errors.New("refused")
	for _, c := range []struct {
		source Source
		heap   bool
		tried  string
		err    error
	}{
		{Agent, false, "agent", nil},
		{Agent, true, "", errHeapNeedsProbes},
		{Probes, false, "probes", refused},
		{Auto, true, "probes", refused},
		{Auto, false, "agent", nil},
	} {
		tried := ""
		_, err := c.source.start(tracer.Options{Heap: c.heap},
			func() error { tried = "probes"; return refused }, func() error { tried = "agent"; return nil })
		if tried != c.tried || !errors.Is(err, c.err) {
			t.Errorf("%+v: tried %q last, with error %v", c, tried, err)
		}
	}
	var source Source
	if source.Set("Agent") != nil || source != Agent || source.Set("bpf") == nil {
		t.Errorf("the flag is %q", source)
	}
}

func TestOnlySignalsForUsAloneAreRelayed(t *testing.T) {
	// The job had both SIGTERMs too, though they merged into one there.
	past := clock.Monotonic() - time.Second
	var caught bytes.Buffer
	for _, signal := range []caughtSignal{
		{int64(unix.SIGTERM), past}, {int64(unix.SIGUSR1), past}, {int64(unix.SIGTERM), past + 1},
	} {
		must(t, binary.Write(&caught, binary.NativeEndian, signal))
	}
	var sent []syscall.Signal
	pending := signalSet(1) << (unix.SIGTERM - 1)
	r := relay{
		send:      func(signal syscall.Signal) { sent = append(sent, signal) },
		seenByJob: func() (seen signalSet) { seen, pending = pending, 0; return seen },
	}
	r.run(&caught)
	must(t, binary.Write(&caught, binary.NativeEndian, caughtSignal{int64(unix.SIGTERM), clock.Monotonic() + 1}))
	if r.run(&caught); !slices.Equal(sent, []syscall.Signal{unix.SIGUSR1, unix.SIGTERM}) {
		t.Errorf("relayed %v", sent)
	}
}

func TestCompanionNotesSignalsAndKeepsFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kept")
	file, err := os.Create(path)
	must(t, err)
	beside, err := startCompanion([]string{"python", "train.py"}, nil, []*os.File{file}, false)
	must(t, errors.Join(err, file.Close()))
	must(t, syscall.Kill(beside.pid, unix.SIGTERM))
	first, second := beside.signalsSeen(), beside.signalsSeen()
	if !first.has(unix.SIGTERM) || first.has(unix.SIGINT) || second != 0 {
		t.Errorf("it saw %b and then %b", first, second)
	}
	if kept, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", beside.pid, firstKeptFile)); kept != path {
		t.Errorf("it keeps %q (%v)", kept, err)
	}
	beside.dismiss()
	testrig.Eventually(t, "it to leave", func() bool { return syscall.Kill(beside.pid, 0) != nil })
}

func TestTracerServesOnlyItsCallersOwnCommand(t *testing.T) {
	child := testrig.Start(t, exec.Command("cat")).PID
	us := unix.Ucred{Pid: int32(os.Getpid()), Uid: uint32(os.Geteuid())}
	stranger := unix.Ucred{Pid: us.Pid, Uid: us.Uid + 12345}
	for _, c := range []struct {
		options tracer.Options
		caller  unix.Ucred
		refusal string
	}{
		{tracer.Options{PIDs: []int{child}, Launched: true}, us, ""},
		{tracer.Options{PIDs: []int{child}, Launched: true}, stranger, "only the user who raised it"},
		{tracer.Options{PIDs: []int{os.Getpid()}, Launched: true}, us, "only a command that its caller started"},
		{tracer.Options{}, us, "only a command that its caller started"},
	} {
		err := checkRequest(c.options, &c.caller)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
