// Package serve_test runs `gpumemtop serve` with the real probes.
package serve_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestMain(m *testing.M) { testrig.Main(m) }

var users atomic.Int32

// newUser returns an ordinary user who has no name, and whom no other test uses.
func newUser() (uid int) { return 1<<30 + os.Getpid()<<8 + int(users.Add(1)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deployed(name string) string { return filepath.Join(testrig.Root(), "deploy", name) }

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func asUser(uid int, cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}}
	cmd.Dir = "/"
	return cmd
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func unitCapabilities(t *testing.T) []string {
	return strings.Fields(
		regexp.MustCompile(`(?m)^CapabilityBoundingSet=(.*)`).FindStringSubmatch(read(t, deployed("gpumemtop.service")))[1],
	)
}

// withCapabilities returns gpumemtop as a root that has only these.
func withCapabilities(t *testing.T, capabilities []string, args ...string) *exec.Cmd {
	set := "-all," + strings.ReplaceAll(strings.ToLower(strings.Join(capabilities, ",")), "cap_", "+")
	return exec.Command(
		"setpriv",
		append([]string{"--no-new-privs", "--inh-caps=-all", "--bounding-set=" + set, testrig.Binary(t)}, args...)...)
}

type server struct {
	*testrig.Process
	address, socket, dumps string
}

// startServer gives the server only the capabilities that the systemd unit does. Its
// socket and dumps are in a folder that anyone may enter.
func startServer(t *testing.T, env []string, flags ...string) *server {
	t.Helper()
	dir := testrig.PublicDir(t)
	s := &server{address: freeAddress(t), socket: dir + "/socket", dumps: dir}
	cmd := withCapabilities(t, unitCapabilities(t), "serve", "--listen", s.address, "--socket", s.socket, "--dump-dir", s.dumps)
	cmd.Args, cmd.Env = append(cmd.Args, flags...), append(os.Environ(), env...)
	s.Process = testrig.Start(t, cmd)
	s.Await(t, "gpumemtop: tracing")
	return s
}

func (s *server) viewer(t *testing.T, command string, flags ...string) *exec.Cmd {
	return testrig.Command(t, append([]string{command, "--connect", "--socket", s.socket}, flags...)...)
}

func (s *server) report(t *testing.T, flags ...string) *report.Document {
	t.Helper()
	return testrig.Parse(t, testrig.Must(t, s.viewer(t, "report", append(flags, "-d", "1ms", "--format", "json")...)))
}

func get(t *testing.T, client *http.Client, url string) (status int, body string) {
	t.Helper()
	response, err := client.Get(url)
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(data)
}

func (s *server) metrics(t *testing.T) string {
	t.Helper()
	_, page := get(t, http.DefaultClient, "http://"+s.address+"/metrics")
	return page
}

// markOf is in everything that is private to a user's holder.
func markOf(uid int) string { return fmt.Sprint("secret", uid, "_") }

var ownName = regexp.MustCompile(`\b(context)\b`)

type holder struct {
	*testrig.Process
	program, library string
	uid, orders      int
}

// startUnwatchedHolder runs testdata/holder.c as a new user, on a copy of the
// OpenCL loader that only that user can read.
func startUnwatchedHolder(t *testing.T) *holder {
	t.Helper()
	testrig.NeedRoot(t)
	home, uid := testrig.PublicDir(t), newUser()
	library := filepath.Join(home, "libOpenCL.so.1")
	system := strings.TrimSpace(testrig.Must(t, exec.Command("gcc", "-print-file-name=libOpenCL.so.1")))
	must(t, os.WriteFile(library, []byte(read(t, system)), 0o600))
	for _, path := range []string{library, home} {
		must(t, os.Chown(path, uid, uid))
		must(t, os.Chmod(path, 0o700))
	}
	// Its source has the user's mark in its name and on its lines.
	source := fmt.Sprintf("%s/%s.c", home, markOf(uid))
	must(t, os.WriteFile(source, []byte(ownName.ReplaceAllString(read(t, "testdata/holder.c"), markOf(uid))), 0o644))
	program := testrig.Compile(t, home+"/holder", source, "-lOpenCL")
	cmd := asUser(uid, exec.Command(program, "--token="+markOf(uid)))
	cmd.Env = []string{"LD_LIBRARY_PATH=" + home, "POCL_CACHE_DIR=" + home}
	h := &holder{Process: testrig.Start(t, cmd), program: program, library: library, uid: uid}
	h.Await(t, "ready")
	return h
}

// startHolder also waits until the server has probed that copy.
func startHolder(t *testing.T, s *server) *holder {
	t.Helper()
	h := startUnwatchedHolder(t)
	testrig.Eventually(t, "probes on "+h.library, func() bool { return slices.Contains(s.report(t).Libraries, h.library) })
	awaitProbes(t, h.PID)
	return h
}

func (h *holder) do(t *testing.T, orders ...string) {
	t.Helper()
	_, err := fmt.Fprintln(h.Stdin, strings.Join(orders, "\n"))
	must(t, err)
	h.orders += len(orders)
	h.Await(t, fmt.Sprintf("done %d\n", h.orders))
}

func (h *holder) pid() string { return strconv.Itoa(h.PID) }

// in returns the holder's entry, or nil.
func (h *holder) in(document *report.Document) *report.Process {
	for i := range document.Processes {
		if process := &document.Processes[i]; process.PID == h.PID && process.Memory != nil {
			return process
		}
	}
	return nil
}

func (h *holder) expect(t *testing.T, document *report.Document, outstanding, peak uint64) {
	t.Helper()
	process := h.in(document)
	if process == nil {
		t.Fatalf("process %d is not in the report", h.PID)
	}
	if got := process.Memory; got.OutstandingBytes != outstanding || got.PeakBytes != peak || !process.Complete {
		t.Errorf("got %+v with gaps %v, want %d outstanding and a peak of %d", got, process.Gaps, outstanding, peak)
	}
	if len(process.Sites) == 0 ||
		!slices.ContainsFunc(process.Sites[0].Stack, func(f report.Frame) bool { return f.Function != nil && *f.Function == "main" }) {
		t.Errorf("the largest site does not lead to main: %+v", process.Sites)
	}
}

// awaitProbes waits until a process has a breakpoint, which gives it a page of its own in a library's code.
func awaitProbes(t *testing.T, pid int) {
	t.Helper()
	probed := regexp.MustCompile(`r-xp .*libOpenCL\.so.*\n(?:[A-Z].*\n)*?Anonymous: +[1-9]`)
	testrig.Eventually(t, "probes", func() bool { return probed.MatchString(read(t, fmt.Sprintf("/proc/%d/smaps", pid))) })
}
