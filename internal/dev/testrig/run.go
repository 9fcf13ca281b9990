package testrig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// patience bounds every wait. It only ends a test that would otherwise hang.
const patience = 3 * time.Minute

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Result is how a program ended.
type Result struct {
	Status         int // 128+N after signal N
	Stdout, Stderr string
}

// Process is a running program. It is killed when the test ends.
type Process struct {
	PID   int
	Stdin io.WriteCloser // nil if the command came with its own

	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	ended          chan struct{}
}

// Start starts a program and collects its output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, patience
	var err error
	if cmd.Stdin == nil {
		p.Stdin, err = cmd.StdinPipe()
	}
	started := make(chan error)
	go p.run(started)
	if err = errors.Join(err, <-started); err != nil {
		t.Fatal(err)
	}
	p.PID = cmd.Process.Pid
	t.Cleanup(func() { p.Signal(syscall.SIGKILL) })
	return p
}

// run ties the program's life to ours, since a test that times out runs no clean-up.
func (p *Process) run(started chan<- error) {
	// The kernel sends the signal when the parent's thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p.cmd.SysProcAttr = cmp.Or(p.cmd.SysProcAttr, new(syscall.SysProcAttr))
	p.cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	err := p.cmd.Start()
	if started <- err; err == nil {
		_ = p.cmd.Wait() // the status is in ProcessState
		close(p.ended)
	}
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stdout returns what the program has written there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Await waits until the program has written text to stdout or stderr.
func (p *Process) Await(t testing.TB, text string) {
	t.Helper()
	Eventually(t, "the output "+text, func() bool {
		ended := p.hasEnded()
		output := p.stdout.String() + p.stderr.String()
		found := strings.Contains(output, text)
		if ended && !found {
			t.Fatalf("%s ended (%s) without writing %q:\n%s", p.cmd, p.cmd.ProcessState, text, output)
		}
		return found
	})
}

func (p *Process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait closes the program's stdin and waits for its end.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	if p.Stdin != nil {
		p.Stdin.Close()
	}
	select {
	case <-p.ended:
	case <-time.After(patience):
		t.Fatalf("%s does not end:\n%s%s", p.cmd, p.stdout.String(), p.stderr.String())
	}
	result := Result{Status: p.cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String()}
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Status = 128 + int(status.Signal())
	}
	return result
}

// Finish runs a program to its end.
func Finish(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	return Start(t, cmd).Wait(t)
}

// Must runs a program that has to succeed, and returns its stdout.
func Must(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	result := Finish(t, cmd)
	if result.Status != 0 {
		t.Fatalf("%s: status %d\n%s%s", cmd, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// Command returns gpumemtop with arguments.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(Binary(t), withSource(args)...)
}

// Traced runs `gpumemtop run ARGS`, where the arguments are any flags, "--" and a
// command, with env added to the environment. It returns the report.
func Traced(t testing.TB, env []string, args ...string) (*report.Document, Result) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.json")
	cmd := Command(t, append([]string{"run", "--format", "json", "-o", path}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	result := Finish(t, cmd)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%s: status %d and no report\n%s%s", cmd, result.Status, result.Stdout, result.Stderr)
	}
	return Parse(t, string(text)), result
}

// Watcher is a running `gpumemtop report`.
type Watcher struct{ *Process }

// Watch starts `gpumemtop report FLAGS` and waits until its probes are in place.
func Watch(t testing.TB, flags ...string) Watcher {
	t.Helper()
	ProbesOnly(t)
	watcher := Start(t, Command(t, append([]string{"report", "--format", "json"}, flags...)...))
	watcher.Await(t, "gpumemtop: tracing")
	return Watcher{watcher}
}

// Report ends the watch and returns what it saw.
func (w Watcher) Report(t testing.TB) *report.Document {
	t.Helper()
	w.Signal(syscall.SIGTERM)
	result := w.Wait(t)
	if result.Status != 0 {
		t.Fatalf("report: status %d\n%s", result.Status, result.Stderr)
	}
	return Parse(t, result.Stdout)
}

// Parse reads a JSON report.
func Parse(t testing.TB, text string) *report.Document {
	t.Helper()
	document := new(report.Document)
	if err := json.Unmarshal([]byte(text), document); err != nil {
		t.Fatalf("%v in the report:\n%s", err, text)
	}
	return document
}

type lockedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}
