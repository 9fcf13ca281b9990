package system

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestStatusOfRun(t *testing.T) {
	dir := t.TempDir()
	forbidden, bare := filepath.Join(dir, "forbidden"), filepath.Join(dir, "bare")
	check(t, os.WriteFile(forbidden, nil, 0o644))
	check(t, os.WriteFile(bare, []byte("exit 9\n"), 0o755))
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"sh", "-c", "exit 7"}, 7, ""},
		{[]string{"--no-hold", "--", "sh", "-c", "kill -TERM $$"}, 143, ""},
		{[]string{bare}, 9, ""},
		{[]string{"no-such-command"}, 127, "not found"},
		{[]string{forbidden}, 126, "permission denied"},
		{[]string{"--no-such-flag", "true"}, 125, "unknown flag"},
		{[]string{"--user", "no-such-user", "true"}, 125, "no user"},
		{[]string{"--buffer", "1", "true"}, 125, "64K to 1G"},
		{nil, 125, "name the command"},
	} {
		result := testrig.Finish(t, testrig.Command(t, append([]string{"run"}, c.args...)...))
		if result.Status != c.status || !strings.Contains(result.Stderr, c.says) {
			t.Errorf("run %q: %+v, want status %d and %q", c.args, result, c.status, c.says)
		}
	}
}

func TestCommandFindsAllAsWithoutRun(t *testing.T) {
	// The shell blocks all signals while it starts a child, so no child can be trusted to read its mask.
	const show = `cat; cat <&3; ls /proc/$$/fd; ulimit -n; umask; pwd; env | grep -v ^_= | sort
		exec grep -E '^Sig(Ign|Blk)' /proc/self/status`
	output := func(prefix string) string {
		cmd := exec.Command("sh", "-c", `trap '' QUIT PIPE; ulimit -Sn 500; umask 027; exec 3</etc/os-release; exec `+prefix+` sh -c "$0"`, show)
		cmd.Stdin = strings.NewReader("typed\n")
		return testrig.Must(t, cmd)
	}
	if plain, traced := output(""), output(testrig.Binary(t)+" run --"); plain != traced {
		t.Errorf("without run:\n%s\nwith run:\n%s", plain, traced)
	}
}

func TestSignalsAndJobControlReachTheCommand(t *testing.T) {
	run := testrig.Start(t, testrig.Command(t, "run", "--", "sh", "-c",
		`trap 'echo resized' WINCH; trap 'exit 5' TERM; echo pid=$$; kill -STOP $$; echo continued; while :; do sleep 0.01; done`))
	run.Await(t, "pid=")
	command := printedPID(t, run.Stdout())
	testrig.Eventually(t, "it to be continued", func() bool {
		if strings.Contains(run.Stdout(), "continued") {
			return true
		}
		check(t, syscall.Kill(command, syscall.SIGCONT))
		return false
	})
	check(t, syscall.Kill(command, syscall.SIGWINCH))
	run.Await(t, "resized")
	run.Signal(syscall.SIGTERM)
	if result := run.Wait(t); result.Status != 5 {
		t.Errorf("%+v", result)
	}
}

// script gives run a terminal, of which it is the foreground job.
func TestCtrlCArrivesOnceAndSoDoesKill(t *testing.T) {
	const counter = `import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
print("pid=%d" % os.getppid(), flush=True)
while (info := signal.sigwaitinfo({signal.SIGINT, signal.SIGTERM})).si_signo == signal.SIGINT:
    print("from", "run" if info.si_pid else "key", flush=True)`
	cmd := exec.Command("script", "-qec", `exec "$PROGRAM" run -- /usr/bin/python3 -c "$COUNTER"`, "/dev/null")
	cmd.Env = append(os.Environ(), "SHELL=/bin/sh", "PROGRAM="+testrig.Binary(t), "COUNTER="+counter)
	terminal := testrig.Start(t, cmd)
	terminal.Await(t, "pid=")
	terminal.Await(t, "\n")
	run := printedPID(t, terminal.Stdout())
	check(t, syscall.Kill(run, syscall.SIGINT))
	terminal.Await(t, "from run")
	_, err := terminal.Stdin.Write([]byte{3})
	check(t, err)
	terminal.Await(t, "from key")
	check(t, syscall.Kill(run, syscall.SIGTERM))
	if output := succeed(t, terminal); strings.Count(output, "from run") != 1 {
		t.Errorf("the key was passed on too:\n%s", output)
	}
}

func TestWithoutRootOrBTFOneLineSaysWhatToDo(t *testing.T) {
	unprivileged := testrig.Command(t, "report", "-d", "1ms")
	unprivileged.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	untyped := exec.Command("unshare", "--mount", "sh", "-c", `mount -t tmpfs none /sys/kernel/btf && exec "$0"`, testrig.Binary(t))
	for words, cmd := range map[string]*exec.Cmd{"run it with sudo": unprivileged, "CONFIG_DEBUG_INFO_BTF": untyped} {
		result := testrig.Finish(t, cmd)
		if result.Status != 1 || strings.Count(result.Stderr, "\n") != 1 || !strings.Contains(result.Stderr, words) {
			t.Errorf("%+v, want one line with %q", result, words)
		}
	}
}
