package system

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

const (
	userName = "gpumemtop-test"
	userID   = 61234
)

// sudoer is an ordinary user with sudo rights, who exists only in our mount namespace.
type sudoer struct{ home string }

func newSudoer(t *testing.T) sudoer {
	t.Helper()
	dir := testrig.PublicDir(t)
	user := sudoer{home: filepath.Join(dir, "home")}
	check(t, os.Mkdir(user.home, 0o700))
	check(t, os.Chown(user.home, userID, userID))
	for path, line := range map[string]string{
		"/etc/passwd":  fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/sh", userName, userID, user.home),
		"/etc/shadow":  userName + ":*:1:0:::::",
		"/etc/sudoers": "Defaults !syslog, !fqdn\n" + userName + " ALL=(ALL) NOPASSWD: ALL",
	} {
		info, err := os.Stat(path)
		check(t, err)
		original, err := os.ReadFile(path)
		check(t, err)
		changed := filepath.Join(dir, filepath.Base(path))
		check(t, os.WriteFile(changed, fmt.Appendf(original, "%s\n", line), info.Mode()))
		check(t, unix.Mount(changed, path, "", unix.MS_BIND, ""))
		t.Cleanup(func() { _ = unix.Unmount(path, unix.MNT_DETACH) })
	}
	// sudo keeps its time stamps here.
	check(t, unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"))
	t.Cleanup(func() { _ = unix.Unmount("/run", unix.MNT_DETACH) })
	return user
}

func (u sudoer) shell(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = u.home, []string{"HOME=" + u.home, "PATH=" + filepath.Dir(testrig.Binary(t)) + ":/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: userID, Gid: userID}}
	return cmd
}

func TestOrdinaryUserRunsPyOpenCLInAVirtualEnvironment(t *testing.T) {
	user := newSudoer(t)
	output := testrig.Must(t, user.shell(t, `
		python3 -m venv --without-pip --system-site-packages env
		. env/bin/activate
		export KEPT=yes
		gpumemtop run --format json -o report.json -- python -c '
import os, sys, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
kept = cl.Buffer(context, cl.mem_flags.READ_WRITE, 3000)
cl.Buffer(context, cl.mem_flags.READ_WRITE, 500).release()
print(os.getuid(), sys.prefix, os.environ["KEPT"], flush=True)
os._exit(0)'
		stat -c %u report.json
		cat report.json`))
	lines := strings.SplitN(output, "\n", 3)
	if want := fmt.Sprintf("%d %s/env yes", userID, user.home); lines[0] != want || lines[1] != strconv.Itoa(userID) {
		t.Errorf("the command printed %q, want %q; the report belongs to %s", lines[0], want, lines[1])
	}
	process := testrig.Parse(t, lines[2]).Processes[0]
	wantExact(t, process, books{3500, 3500, 500})
	if *process.User != userName {
		t.Errorf("its user is %s", *process.User)
	}
}

// The expected figures come from a preloaded counter, which shares nothing with the probes.
func TestOrdinaryUserRunsClpeak(t *testing.T) {
	counter := built(t, "counter.so", "-shared", "-fPIC", "../opencl/testdata/counter.c", "-lOpenCL")
	output := testrig.Must(t, newSudoer(t).shell(t,
		`gpumemtop run --format json -o report.json -- env LD_PRELOAD=`+counter+
			` clpeak --kernel-latency 2>&1 | grep -o 'counted: .*'; cat report.json`))
	counted, text, _ := strings.Cut(output, "\n")
	var want books
	_, err := fmt.Sscanf(counted, "counted: %d %d %d", &want[0], &want[1], &want[2])
	check(t, err)
	if want[0] == 0 {
		t.Fatal("clpeak made no buffer")
	}
	wantExact(t, testrig.Parse(t, text).Processes[0], want)
}

func TestUnderSudoTheCommandAndItsFilesAreTheUsers(t *testing.T) {
	user := newSudoer(t)
	output := testrig.Must(t, user.shell(t, `
		program=$(command -v gpumemtop)
		sudo $program run -o report -- id -u
		stat -c %u report
		sudo $program run -o report --user root -- id -u
		sudo $program run -o /etc/gpumemtop-report -- true || echo $?`))
	if want := fmt.Sprintf("%d\n%[1]d\n0\n125\n", userID); output != want {
		t.Errorf("got %q, want %q", output, want)
	}
}
