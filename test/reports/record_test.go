package reports

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestALongRecordingIsExactSmallAndPrivate(t *testing.T) {
	const rounds = 24_000
	path := recordChurn(t, rounds, "--redact", "--buffer", "64M")
	document := reportOn(t, path)
	assertChurned(t, document, rounds)
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	each := float64(info.Size()) / (2 * rounds)
	if t.Logf("%.1f bytes an event", each); each > 12 || info.Mode().Perm() != 0o600 || document.CutShort {
		t.Errorf("mode %v, cut short %v", info.Mode(), document.CutShort)
	}
	text := gpumemtop(t, "report", path, "--format", "json")
	if strings.Contains(text, "secret-argument") || strings.Contains(text, testrig.Root()) ||
		strings.Contains(text, testrig.SharedDir(t)) ||
		document.Host != nil || document.Processes[0].User != nil {
		t.Errorf("not redacted:\n%s", text)
	}
	if !strings.Contains(gpumemtop(t, "report", path, "-v"), "at   make (churn.c:10)") {
		t.Errorf("the stack is lost:\n%s", text)
	}
}

func TestAfterKill9TheRecordingOpens(t *testing.T) {
	program, pid := waitingChurn(t, 16)
	path := filepath.Join(t.TempDir(), "killed.gmt")
	recorder := testrig.Start(t, testrig.Command(t, "record", "-o", path, "-p", pid))
	recorder.Await(t, "gpumemtop: tracing")
	say(t, program, "go")
	program.Await(t, "did 16")
	// Nothing asks the recorder to flush.
	testrig.Eventually(t, "the calls to reach the file", func() bool {
		return strings.Contains(testrig.Finish(t, testrig.Command(t, "report", path, "--format", "json")).Stdout, `"frees": 16`)
	})
	recorder.Signal(syscall.SIGKILL)
	recorder.Wait(t)
	document := reportOn(t, path)
	if assertChurned(t, document, 16); !document.CutShort {
		t.Error("it is not marked as cut short")
	}
	if result := program.Wait(t); result.Status != 0 {
		t.Errorf("the program was harmed: %+v", result)
	}
}

func TestAFullDiskCutsTheRecordingAndNotTheCommand(t *testing.T) {
	disk, kept := t.TempDir(), filepath.Join(t.TempDir(), "full.gmt")
	const script = `mount -t tmpfs -o size=32k none "$1" || exit; "$0" record -o "$1/r" --buffer 64M -- "$3" 48000; status=$?; cp "$1/r" "$2"; exit $status`
	result := testrig.Finish(t, exec.Command("unshare", "--mount", "sh", "-c", script, testrig.Binary(t), disk, kept, churn(t)))
	if result.Status != 125 || result.Stdout != "did 48000\n" || !strings.Contains(result.Stderr, "no space left on device") {
		t.Fatalf("%+v", result)
	}
	document := reportOn(t, kept)
	if frees := document.Memory.Frees; !document.CutShort || frees == 0 || frees >= 48000 {
		t.Errorf("cut short %v, with %d frees", document.CutShort, frees)
	}
}

func TestRecordReturnsTheCommandsStatus(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shell.gmt")
	if result := testrig.Finish(t, testrig.Command(t, "record", "-o", path, "--", "sh", "-c", "exit 7")); result.Status != 7 {
		t.Errorf("%+v", result)
	}
	if text := gpumemtop(t, "report", path); !strings.Contains(text, "No GPU") || strings.Contains(text, "cut short") {
		t.Error(text)
	}
}

func TestEachEndingWritesTheOutput(t *testing.T) {
	program, pid := waitingChurn(t, 8)
	path := filepath.Join(t.TempDir(), "interrupted.gmt")
	interrupted := testrig.Start(t, testrig.Command(t, "record", "-o", path, "-p", pid))
	terminated, outliving := testrig.Watch(t, "-p", pid), testrig.Watch(t, "-p", pid)
	interrupted.Await(t, "gpumemtop: tracing")
	say(t, program, "go")
	program.Await(t, "did 8")

	assertChurned(t, terminated.Report(t), 8)
	interrupted.Signal(syscall.SIGINT)
	if result := interrupted.Wait(t); result.Status != 0 || reportOn(t, path).CutShort {
		t.Errorf("%+v", result)
	}
	assertChurned(t, reportOn(t, path), 8)
	timed := reportOn(t, "-p", pid, "-d", "200ms")
	if len(timed.Processes) != 1 || timed.Processes[0].Complete || timed.DurationSeconds < 0.2 {
		t.Errorf("a late watch must list the process, as not complete: %+v", timed)
	}
	program.Wait(t)
	last := testrig.Parse(t, outliving.Wait(t).Stdout)
	if assertChurned(t, last, 8); !last.Processes[0].Exited {
		t.Error("the watch ended before its process did")
	}
}

func TestAFailedRunLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "old")
	for _, args := range []string{"record -o %s -- no-such-command", "run -o %s -- no-such-command", "record -o %s -p 2147483647",
		"report -o %s testdata/churn.c"} {
		if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
			t.Fatal(err)
		}
		result := testrig.Finish(t, testrig.Command(t, strings.Fields(fmt.Sprintf(args, path))...))
		if now, _ := os.ReadFile(path); result.Status == 0 || string(now) != "old" {
			t.Errorf("%s: %+v, and the file has %d bytes", args, result, len(now))
		}
	}
}

func TestUnderSudoFilesAreTheUsersOwn(t *testing.T) {
	const nobody = 65534
	own, forbidden := testrig.PublicDir(t), testrig.PublicDir(t)
	if err := errors.Join(os.Chown(own, nobody, nobody), os.WriteFile(forbidden+"/private", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	sudo := func(args ...string) testrig.Result {
		cmd := testrig.Command(t, args...)
		cmd.Env = append(os.Environ(), "SUDO_UID=65534", "SUDO_GID=65534")
		return testrig.Finish(t, cmd)
	}
	for _, args := range [][]string{{"record", "-o", own + "/r", "--", "true"}, {"report", own + "/r", "-o", own + "/text"}} {
		result := sudo(args...)
		info, err := os.Stat(args[slices.Index(args, "-o")+1])
		if result.Status != 0 || err != nil || info.Sys().(*syscall.Stat_t).Uid != nobody {
			t.Errorf("%s: %+v, %v", args, result, err)
		}
	}
	for _, args := range [][]string{{"record", "-o", forbidden + "/r", "-d", "1ms"},
		{"report", own + "/r", "-o", forbidden + "/private"}, {"report", forbidden + "/private"}} {
		if result := sudo(args...); result.Status != 1 || !strings.Contains(result.Stderr, "permission denied") {
			t.Errorf("%s: %+v", args, result)
		}
	}
}
