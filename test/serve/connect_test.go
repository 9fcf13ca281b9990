package serve_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const nobody = 65534

func refused(t *testing.T, cmd *exec.Cmd, status int, reason string) {
	t.Helper()
	if result := testrig.Finish(t, cmd); result.Status != status || !strings.Contains(strings.ToLower(result.Stderr), reason) {
		t.Errorf("%s: got %+v, want status %d and %q", cmd, result, status, reason)
	}
}

func reportOn(t *testing.T, recording string, flags ...string) *report.Document {
	t.Helper()
	return testrig.Parse(t, testrig.Must(t, testrig.Command(t, append([]string{"report", recording, "--format", "json"}, flags...)...)))
}

func TestViewersKnowProcessesFromTheirBirth(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil)
	h, other := startHolder(t, s), startHolder(t, s)
	h.do(t, "+1000", "+50000", "-")
	other.do(t, "+777")

	everything := s.report(t)
	h.expect(t, everything, 1000, 51000)
	other.expect(t, everything, 777, 777)
	table := testrig.Must(t, testrig.Command(t, "--socket", s.socket, "-p", h.pid()))
	if !strings.Contains(table, h.pid()) || !strings.Contains(table, "1000B") || strings.Contains(table, "777B") {
		t.Errorf("the table is\n%s", table)
	}

	file := filepath.Join(t.TempDir(), "one.gmt")
	recorder := testrig.Start(t, s.viewer(t, "record", "-p", h.pid(), "-o", file))
	recorder.Await(t, "gpumemtop: tracing")
	other.do(t, "+1")
	h.do(t, "+200")
	h.Wait(t)
	if result := recorder.Wait(t); result.Status != 0 {
		t.Fatalf("record did not end well with its process: %+v", result)
	}
	for _, document := range []*report.Document{reportOn(t, file), s.report(t, "-p", h.pid())} {
		if h.expect(t, document, 1200, 51000); len(document.Processes) != 1 {
			t.Errorf("-p shows %d processes", len(document.Processes))
		}
	}

	refused(t, s.viewer(t, "report", "--deep"), 2, "never changes the probes")
	refused(t, testrig.Command(t, "serve", "--socket", s.socket, "--listen", "127.0.0.1:0", "--dump-limit", "0"), 1, "already running")

	watcher := testrig.Start(t, s.viewer(t, "report", "--format", "json"))
	watcher.Await(t, "gpumemtop: tracing")
	s.Signal(syscall.SIGTERM)
	if result := s.Wait(t); result.Status != 0 {
		t.Errorf("the server ended with %+v", result)
	}
	result := watcher.Wait(t)
	if result.Status != 1 || !strings.Contains(result.Stderr, "the server has stopped") {
		t.Errorf("its viewer ended with status %d and %q", result.Status, result.Stderr)
	}
	other.expect(t, testrig.Parse(t, result.Stdout), 778, 778)
	refused(t, s.viewer(t, "report"), 1, "no server is running")
}

func TestDumpOpensOnItsOwnAndForRootAlone(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil, "--history", "10s")
	h := startHolder(t, s)
	h.do(t, "+4096", "+8192", "o")

	// Other tests' programs fail too, and cause dumps.
	var dump string
	opened := map[string]bool{}
	testrig.Eventually(t, "a dump with the failure", func() bool {
		paths, _ := filepath.Glob(s.dumps + "/failure-*.gmt")
		for _, dump = range paths {
			if !opened[dump] {
				opened[dump] = true
				if process := h.in(reportOn(t, dump)); process != nil && len(process.Failures) > 0 {
					return true
				}
			}
		}
		return false
	})

	refused(t, asUser(h.uid, exec.Command("cat", dump)), 1, "permission denied")
	refused(t, asUser(h.uid, s.viewer(t, "report", "-d", "1ms")), 1, "for root alone")
	must(t, os.Chmod(s.socket, 0o666)) // as a careless administrator might
	refused(t, asUser(h.uid, s.viewer(t, "report", "-d", "1ms")), 1, "for root alone")

	// Under sudo it is root who asks, and the user who gets the file, for themselves alone.
	dir := testrig.PublicDir(t)
	must(t, errors.Join(os.Chmod(s.socket, 0o600), os.WriteFile(dir+"/copy.gmt", nil, 0o644), os.Chown(dir+"/copy.gmt", nobody, nobody)))
	fetch := testrig.Command(t, "dumps", "--socket", s.socket, filepath.Base(dump), "-o", dir+"/copy.gmt")
	fetch.Env = append(os.Environ(), fmt.Sprint("SUDO_UID=", nobody), fmt.Sprint("SUDO_GID=", nobody), "SUDO_USER=nobody")
	testrig.Must(t, fetch)
	if info, err := os.Stat(dir + "/copy.gmt"); err != nil || info.Mode().Perm() != 0o600 || read(t, dir+"/copy.gmt") != read(t, dump) {
		t.Errorf("the copy differs, or others can read it: %v, %v", info, err)
	}

	s.Signal(syscall.SIGKILL)
	s.Wait(t)
	document := reportOn(t, dump)
	h.expect(t, document, 12288, 12288)
	if failure := h.in(document).Failures[0]; failure.Call != "clCreateBuffer" || failure.Count != 1 || document.CutShort {
		t.Errorf("got %+v; cut short: %v", failure, document.CutShort)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	dir := testrig.PublicDir(t)
	must(t, os.WriteFile(dir+"/web.yml", []byte("tls_server_confg: {}"), 0o600))
	serve := func(flags ...string) *exec.Cmd {
		return testrig.Command(
			t,
			append([]string{"serve", "--socket", dir + "/socket", "--dump-dir", dir, "--listen", "127.0.0.1:0"}, flags...)...)
	}
	refused(t, serve("--listen", "9747"), 2, "write it like 127.0.0.1:9747")
	refused(t, serve("--history", "1s"), 2, "from 10s to 24h")
	refused(t, serve("--dump-limit", "100"), 2, "at least 1m")
	refused(t, serve("--dump-dir", dir+"/web.yml"), 1, "--dump-dir")
	refused(t, serve("--web.config.file", dir+"/web.yml"), 1, "tls_server_confg")
	refused(t, asUser(newUser(), serve()), 1, "needs root")
	if _, err := os.Lstat(dir + "/socket"); err == nil {
		t.Error("a server that did not start left its socket")
	}
}
