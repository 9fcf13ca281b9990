package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// subject is a program that times its own work on request.
type subject struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	answers *bufio.Reader
}

func startSubject(cmd *exec.Cmd, env ...string) *subject {
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	s := &subject{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	s.answer()
	return s
}

func (s *subject) pid() string { return strconv.Itoa(s.cmd.Process.Pid) }

func (s *subject) answer() float64 {
	return must(strconv.ParseFloat(strings.TrimSpace(must(s.answers.ReadString('\n'))), 64))
}

func (s *subject) ask(job string, count int) float64 {
	must(fmt.Fprintln(s.in, job, count))
	return s.answer()
}

func (s *subject) end() {
	s.in.Close()
	check(s.cmd.Wait())
}

// watcher is a running `gpumemtop report`.
type watcher struct {
	cmd    *exec.Cmd
	output bytes.Buffer
}

func (b *bench) watch(flags ...string) *watcher {
	w := &watcher{cmd: command(b.gpumemtop, append([]string{"report", "--format", "json"}, flags...)...)}
	w.cmd.Stdout = &w.output
	said := bufio.NewReader(must(w.cmd.StderrPipe()))
	check(w.cmd.Start())
	if line, _ := said.ReadString('\n'); line != "gpumemtop: tracing\n" {
		log.Panic(line)
	}
	return w
}

func (w *watcher) report() (document report.Document) {
	check(w.cmd.Process.Signal(syscall.SIGTERM))
	check(w.cmd.Wait())
	check(json.Unmarshal(w.output.Bytes(), &document))
	return document
}

// processorTime is what a process's present threads have used.
func processorTime(pid int) (total time.Duration) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var nanoseconds int64
		if text, err := os.ReadFile(path); err == nil {
			must(fmt.Sscan(string(text), &nanoseconds))
		}
		total += time.Duration(nanoseconds)
	}
	return total
}

// field returns the number after a name in a file of /proc, or 0.
func field(path, name string) (value float64) {
	text, _ := os.ReadFile(path)
	if _, rest, found := strings.Cut(string(text), name); found {
		must(fmt.Sscan(rest, &value))
	}
	return value
}
