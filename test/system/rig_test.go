// Package system tests the real probes against what happens on shared servers. It
// needs root.
package system

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// The tests run in a mount namespace of their own, so their mounts never reach the host.
func TestMain(m *testing.M) {
	testrig.SkipAllIfShort()
	const inside = "GPUMEMTOP_TEST_NAMESPACE"
	if os.Getenv(inside) != "" {
		testrig.Main(m)
	}
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), inside+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := again.Run(); err != nil {
		if !errors.As(err, new(*exec.ExitError)) {
			fmt.Fprintln(os.Stderr, "these tests need root:", err)
		}
		os.Exit(1)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func built(t *testing.T, name string, args ...string) string {
	t.Helper()
	path := filepath.Join(testrig.SharedDir(t), name)
	if _, err := os.Stat(path); err != nil {
		testrig.Compile(t, path, args...)
	}
	return path
}

func actor(t *testing.T) string { return built(t, "actor", "testdata/actor.c") }

func double(t *testing.T) string {
	return built(t, "double.so", "-shared", "-fPIC", "testdata/double.c")
}

func paced(t *testing.T) string {
	return built(t, "paced.so", "-shared", "-fPIC", "-DPACED", "-Wl,-z,relro,-z,now", "testdata/double.c")
}

// newerDouble is paced, and has its functions elsewhere.
func newerDouble(t *testing.T) string {
	return built(t, "newer.so", "-shared", "-fPIC", "-DPACED", "-Wl,-z,relro,-z,now",
		"-fno-toplevel-reorder", `-DPADDING="37"`, "testdata/double.c")
}

// freshDouble is a runtime that no tracer has seen, without execute bits.
func freshDouble(t *testing.T) string {
	return testrig.CopyFile(t, double(t), filepath.Join(testrig.PublicDir(t), "libcuda-1a2b3c.so"), 0o644)
}

// pacedDouble is a freshDouble for actPaced.
func pacedDouble(t *testing.T) string {
	return testrig.CopyFile(t, paced(t), filepath.Join(testrig.PublicDir(t), "libcuda-1a2b3c.so"), 0o644)
}

// steps splits a script for the actor, in which LIB stands for a library.
func steps(script, library string) []string {
	return strings.Fields(strings.ReplaceAll(script, "LIB", library))
}

func act(t *testing.T, script, library string) *testrig.Process {
	t.Helper()
	return testrig.Start(t, exec.Command(actor(t), steps(script, library)...))
}

// actPaced is act for a paced library, while the machine is traced.
func actPaced(t *testing.T, script, library string) *testrig.Process {
	t.Helper()
	return pace(t, act(t, script, library), script)
}

// pace lets an actor go on from each load and pause once the tracer has dealt with it.
func pace(t *testing.T, p *testrig.Process, script string) *testrig.Process {
	t.Helper()
	for pause := range strings.Count(script, "load ") + strings.Count(script, "pause") {
		testrig.Eventually(t, "the actor to pause", func() bool { return strings.Count(p.Stdout(), "paused") > pause })
		awaitDiscovery(t)
		proceed(t, p)
	}
	return p
}

// traced runs the actor under the probes.
func traced(t *testing.T, script, library string) (*report.Document, testrig.Result) {
	t.Helper()
	return testrig.Traced(t, nil, append([]string{"--source", "probes", "--", actor(t)}, steps(script, library)...)...)
}

func proceed(t *testing.T, p *testrig.Process) {
	t.Helper()
	_, err := io.WriteString(p.Stdin, "\n")
	check(t, err)
}

func succeed(t *testing.T, p *testrig.Process) string {
	t.Helper()
	result := p.Wait(t)
	if result.Status != 0 {
		t.Fatalf("status %d\n%s%s", result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// isProbed reads a process's code, and reports whether it has breakpoints that the file lacks.
// The file must still be at its path. Any other tracer on the machine fools it.
func isProbed(t *testing.T, pid int, library string) bool {
	t.Helper()
	original, err := os.ReadFile(library)
	check(t, err)
	mappings, err := procs.Mappings(pid)
	check(t, err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	check(t, err)
	defer memory.Close()
	added := 0
	for _, mapping := range mappings {
		if mapping.Executable && filepath.Base(mapping.Path) == filepath.Base(library) {
			code := make([]byte, mapping.End-mapping.Start)
			_, err := memory.ReadAt(code, int64(mapping.Start))
			check(t, err)
			added += bytes.Count(code, []byte{0xcc}) - bytes.Count(original[mapping.Offset:][:len(code)], []byte{0xcc})
		}
	}
	return added > 0
}

// awaitDiscovery returns once a machine-wide tracer has dealt with all that was mapped or
// forked so far. It takes those in order, so it has once a later process has its probes.
func awaitDiscovery(t *testing.T) {
	t.Helper()
	succeed(t, act(t, "load LIB probed", double(t)))
}

// linkDescriptions returns what the kernel says of each of a process's links.
func linkDescriptions(t *testing.T, pid int) (texts []string) {
	t.Helper()
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	check(t, err)
	for _, path := range paths {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte("link_type:")) {
			texts = append(texts, string(text))
		}
	}
	return texts
}

func needDescribedLinks(t *testing.T) {
	t.Helper()
	var system unix.Utsname
	check(t, unix.Uname(&system))
	var major, minor int
	_, err := fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	if check(t, err); major == 6 && minor < 17 {
		t.Skip("links name their files from Linux 6.17")
	}
}

func awaitProbes(t *testing.T, pid int, library string, want bool) {
	t.Helper()
	testrig.Eventually(t, fmt.Sprintf("probes in place to be %t", want), func() bool { return isProbed(t, pid, library) == want })
}

func printedPID(t *testing.T, output string) int {
	t.Helper()
	_, rest, _ := strings.Cut(output, "pid=")
	pid, err := strconv.Atoi(strings.Fields(rest + " none")[0])
	check(t, err)
	return pid
}

func imagesOf(document *report.Document, pid int) []report.Process {
	return slices.DeleteFunc(slices.Clone(document.Processes), func(p report.Process) bool { return p.PID != pid })
}

func only(t *testing.T, document *report.Document, pid int) report.Process {
	t.Helper()
	images := imagesOf(document, pid)
	if len(images) != 1 {
		t.Fatalf("PID %d is listed %d times: %+v", pid, len(images), document.Processes)
	}
	return images[0]
}

// books are a process's peak, allocated and freed bytes.
type books [3]uint64

func booksOf(p report.Process) books {
	if p.Memory == nil {
		return books{}
	}
	return books{p.Memory.PeakBytes, p.Memory.AllocatedBytes, p.Memory.FreedBytes}
}

func wantBooks(t *testing.T, p report.Process, want books) {
	t.Helper()
	if got := booksOf(p); got != want {
		t.Errorf("%v: peak, allocated and freed are %v, want %v (gaps %+v)", p.Command, got, want, p.Gaps)
	}
}

func wantExact(t *testing.T, p report.Process, want books) {
	t.Helper()
	wantBooks(t, p, want)
	if !p.Complete {
		t.Errorf("%v is incomplete: %+v", p.Command, p.Gaps)
	}
}

func wantGap(t *testing.T, p report.Process, kind, words string) report.Gap {
	t.Helper()
	at := slices.IndexFunc(p.Gaps, func(gap report.Gap) bool { return gap.Kind == kind && strings.Contains(gap.Detail, words) })
	if at < 0 || p.Complete {
		t.Fatalf("%v: complete is %t with gaps %+v, want %s about %q", p.Command, p.Complete, p.Gaps, kind, words)
	}
	return p.Gaps[at]
}
