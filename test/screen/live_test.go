package screen

import (
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

const (
	python = "/usr/bin/python3"
	// patient makes a program wait for its probes, as a trace of the whole machine does not.
	// A test that uses it must not be parallel.
	patient = "testdata/patient.c"
)

// preloading returns a variable for a program's environment.
func preloading(t *testing.T, sources ...string) string {
	library := filepath.Join(testrig.PublicDir(t), "preload.so")
	testrig.Compile(t, library, slices.Concat([]string{"-shared", "-fPIC"}, sources, []string{"-lOpenCL"})...)
	return "LD_PRELOAD=" + library
}

// startScript returns once testdata/script.py holds its first 48 MiB.
func startScript(t *testing.T, variable string, args ...string) *testrig.Process {
	cmd := exec.Command(python, append([]string{"testdata/script.py"}, args...)...)
	cmd.Env = append(os.Environ(), variable)
	script := testrig.Start(t, cmd)
	script.Await(t, "ready")
	return script
}

func addBuffer(t *testing.T, script *testrig.Process) {
	if _, err := io.WriteString(script.Stdin, "\n"); err != nil {
		t.Fatal(err)
	}
}

// only filters the table down to one process, since other tests may be running.
func (term *terminal) only(pid int, name string) {
	term.press("/", fmt.Sprintf("%d %s", pid, name), "Enter")
	term.await(fmt.Sprintf("matching %d %s", pid, name))
}

func TestShowsAPythonScriptDownToItsLine(t *testing.T) {
	term := open(t, 160, 32, testrig.Binary(t))
	term.await(`live \d`, "q quit")
	script := startScript(t, preloading(t, patient), "[red]\x1b[2J", "日本語")
	term.only(script.PID, "日本語")
	term.await(fmt.Sprintf(`%d root .*opencl 48.0M 64.0M .* python3 testdata/script.py \[red\]\\x1b\[2J 日本語`, script.PID))

	term.press("m")
	term.await("since mark")
	addBuffer(t, script)
	term.await(`opencl 8.0M 56.0M 64.0M`)
	term.press("m", "Enter")
	term.await(`total 56.0M 64.0M \S+ 72.0M 16.0M 3 1`)
	term.press("Enter")
	term.await(`^ 48.0M .*clCreateBuffer .*script.py:14 kept = \[load_weights`)
	term.press("Home", "Enter")
	term.await(`cl_mem device 48.0 MiB`)
	term.press("Enter")
	term.await(`50331648 bytes`, `script.py:14 kept =`)

	term.press("d")
	term.await("Now tracing the tensors")
	term.press("w")
	name := fmt.Sprintf("gpumemtop-%d.txt", script.PID)
	term.await("Wrote .*" + name)
	if report := term.read(name); !strings.Contains(report, "56.0 MiB") {
		t.Errorf("the report is:\n%s", report)
	}

	term.press("Left", "Left", "Left", "Left")
	script.Wait(t)
	term.await(`\(exited\)`)
	term.press("F10")
	term.awaitRestored(0)
}

func TestShowsClpeakWhileItRuns(t *testing.T) {
	term := open(t, 80, 24, testrig.Binary(t))
	term.await(`live \d`)
	cmd := exec.Command("clpeak", "--platform", "0", "--device", "0", "--kernel-latency")
	cmd.Env = append(os.Environ(), preloading(t, patient, "testdata/halt.c"))
	clpeak := testrig.Start(t, cmd)
	clpeak.Await(t, " bytes.")
	bytes, _ := strconv.ParseFloat(regexp.MustCompile(`halted with (\d+)`).FindStringSubmatch(clpeak.Stdout())[1], 64)

	term.only(clpeak.PID, "clpeak")
	row := regexp.MustCompile(fmt.Sprintf(`%d +(?:root +)?(?:opencl +)?([\d.]+)([KMG]) .* clpeak`, clpeak.PID))
	testrig.Eventually(t, fmt.Sprintf("clpeak's %.0f bytes", bytes), func() bool {
		figure := row.FindStringSubmatch(term.text())
		if figure == nil {
			return false
		}
		shown, _ := strconv.ParseFloat(figure[1], 64)
		unit, rounding := math.Pow(1024, float64(1+strings.Index("KMG", figure[2]))), 0.5
		if strings.Contains(figure[1], ".") {
			rounding = 0.05
		}
		return bytes > 0 && math.Abs(shown-bytes/unit) <= rounding
	})
}

func TestALateStartLooksIncompleteAndTheEndIsTold(t *testing.T) {
	t.Parallel()
	script := startScript(t, "LD_PRELOAD=")
	term := open(t, 80, 24, "LC_ALL=C", "NO_COLOR=1", testrig.Binary(t), "-p", strconv.Itoa(script.PID))
	term.await(fmt.Sprintf(`%d root \? \?`, script.PID), "loaded a GPU library before")
	addBuffer(t, script)
	if screen := term.await(`>8.0M >8.0M`, "Not exact"); strings.ContainsFunc(screen, func(r rune) bool { return r > '~' }) {
		t.Errorf("not ASCII:\n%s", screen)
	}
	if screen := term.tmux("capture-pane", "-p", "-e"); regexp.MustCompile(`\x1b\[(\d+;)*[34][0-8]`).MatchString(screen) {
		t.Errorf("coloured:\n%q", screen)
	}
	script.Wait(t)
	term.await("Every watched process has exited")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	term := open(t, 140, 40, testrig.Binary(t), "demo")
	screen := term.await("5 running", "workload leak", "workload spike", "264M", "traced of")
	term.click("PEAK")
	term.await(`PEAK▼.*\n.*workload spike`)
	term.click("workload spike --pace")
	term.await(`■ \d+ gpumemtop-workload spike`)
	term.tmux("resize-window", "-x", "80", "-y", "24")
	term.await(`\A.*gpumemtop demo.*lost 0\n(.*\n){22}.*q quit\n\z`)
	term.press("?")
	term.await("one row")
	term.press("q")
	term.awaitRestored(0)
	for _, row := range regexp.MustCompile(`(?m)^ *(\d+) +root`).FindAllStringSubmatch(screen, -1) {
		if pid, _ := strconv.Atoi(row[1]); syscall.Kill(pid, 0) == nil {
			t.Errorf("workload %d outlives the demo", pid)
		}
	}
}

func TestViewARecording(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "job.gmt")
	testrig.Must(t, testrig.Command(t, "record", "-o", file, "--", python, "testdata/script.py"))
	term := open(t, 100, 30, testrig.Binary(t), "view", file)
	term.await("job.gmt", "paused", `64.0M .*\(exited\)`)
	term.press("p")
	term.await("64.0M 64.0M", "At the peak")
	term.press(".")
	term.await("48.0M 64.0M")
	term.press("0")
	term.await("No process has used a GPU")
	term.press("]", "]", "]", "Space")
	term.await(`\(exited\)`)
	term.press("q")
	term.awaitRestored(0)

	if table := testrig.Must(
		t,
		testrig.Command(t, "view", file),
	); !regexp.MustCompile(`64.0M .* python3 testdata/script.py \(exited\)\n`).
		MatchString(table) {
		t.Errorf("without a terminal:\n%s", table)
	}
}

// The server has its usual socket in a /run of its own, which the screens enter.
func TestConnect(t *testing.T) {
	server := testrig.Start(t, exec.Command("unshare", "--mount", "sh", "-c", `mount -t tmpfs none /run && exec "$@"`, "sh",
		testrig.Binary(t), "serve", "--listen", "127.0.0.1:0", "--dump-dir", t.TempDir()))
	server.Await(t, "gpumemtop: tracing")
	script := startScript(t, preloading(t, patient))
	screen := []string{"nsenter", "--mount", "--target", strconv.Itoa(server.PID), testrig.Binary(t), "-p", strconv.Itoa(script.PID)}
	open(t, 80, 24, screen...).await("A server is running: with --connect")

	table := testrig.Must(t, exec.Command(screen[0], append(screen[1:], "--connect")...))
	if !regexp.MustCompile(`opencl +48.0M +64.0M `).MatchString(table) || strings.Contains(table, "\x1b") {
		t.Errorf("without a terminal:\n%q", table)
	}

	term := open(t, 120, 24, append(screen, "--connect")...)
	term.await(`gpumemtop server \d`, "opencl 48.0M 64.0M")
	term.press("d")
	term.await("only a screen that traces")
	server.Signal(syscall.SIGTERM)
	term.await("gpumemtop ended", "no longer change", "48.0M")
	term.press("q")
	term.awaitRestored(1)
}

func TestFailuresLeaveTheTerminalAlone(t *testing.T) {
	t.Parallel()
	for want, command := range map[string][]string{
		"sudo":                    {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", testrig.Binary(t), "--deep"},
		"missing.gmt":             {testrig.Binary(t), "view", "missing.gmt"},
		"try TERM=xterm-256color": {"TERM=no-such-terminal", testrig.Binary(t)},
	} {
		text := open(t, 80, 24, command...).awaitRestored(1)
		if lines := strings.Split(strings.TrimSpace(text), "\n"); len(lines) != 3 || !strings.Contains(lines[1], want) {
			t.Errorf("want one line with %q:\n%s", want, text)
		}
	}
}
