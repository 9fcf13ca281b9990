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

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// harm is a program that probes have been known to break. Unharmed, it prints "ok".
type harm struct {
	name string
	// command is for a shell, with LIB for a runtime that another process keeps probed.
	command string
	// spared is a word of the gap with which it is to be listed. Otherwise, if it is
	// counted, it makes buffers, and they are to be seen.
	spared  string
	counted uint64
	// hostOnly says that it needs more than a test machine has.
	hostOnly bool
}

var harms = []harm{
	{name: "reader", command: "actor compare LIB say ok"},
	{name: "git", hostOnly: true, command: `rm -rf .git && git init -q && git add LIB && ` +
		`git cat-file blob :"$(basename LIB)" | cmp - LIB && echo ok`},
	{name: "valgrind", spared: "valgrind", command: "valgrind -q --tool=none actor load LIB nap 200 alloc 5 say ok"},
	{name: "qemu-user", spared: "qemu-user", hostOnly: true, command: `qemu-x86_64 "$(command -v actor)" load LIB nap 200 alloc 5 say ok`},
	{name: "debugger", spared: "debugger", command: "debugger actor load LIB nap 200 break alloc 5"},
	{name: "gdb", spared: "gdb", hostOnly: true, command: `gdb -q -nx -batch -ex run -ex 'break *cuMemAlloc_v2' -ex continue ` +
		`--args actor load LIB nap 200 break alloc 5 2>&1 | grep -q '^Breakpoint 1,' && echo ok`},
	{name: "ignored", spared: "GPUMEMTOP_IGNORE", command: "GPUMEMTOP_IGNORE=1 actor load LIB nap 200 compare LIB say ok"},
	{name: "fibers", counted: 8192, command: "callbacks fibers"},
	{name: "throw", counted: 4096, command: "callbacks throw"},
	{name: "backtrace", counted: 4096, command: "callbacks backtrace"},
	{name: "cancel", counted: 4096, command: "callbacks cancel"},
}

// script gives the row's actor the row's name as an argument.
func (h harm) script(library string) string {
	command := strings.ReplaceAll(h.command, "load LIB", "tag "+h.name+" load LIB")
	return strings.ReplaceAll(command, "LIB", library)
}

// checkListing looks for the row's process in a report.
func (h harm) checkListing(t *testing.T, document *report.Document) {
	t.Helper()
	if h.spared == "" && h.counted == 0 {
		return
	}
	switch found := tagged(document, h.name); {
	case len(found) == 0:
		t.Errorf("%s is not listed: %+v", h.name, document.Processes)
	case h.spared != "":
		wantGap(t, found[0], "not_probed", h.spared)
	case booksOf(found[0])[1] != h.counted:
		t.Errorf("%s allocated %v, want %d", h.name, booksOf(found[0]), h.counted)
	}
}

func debugger(t *testing.T) string { return built(t, "debugger", "testdata/debugger.c") }

func callbacks(t *testing.T) string {
	return built(t, "callbacks", "-Wno-deprecated-declarations", "-rdynamic", "testdata/callbacks.cc", "-lOpenCL", "-lstdc++")
}

func TestProgramsAreUnharmed(t *testing.T) {
	actor(t)
	debugger(t)
	t.Setenv("PATH", filepath.Dir(callbacks(t))+":"+os.Getenv("PATH"))
	library := freshDouble(t)
	try := func(t *testing.T, h harm, before ...string) {
		t.Helper()
		words := append(before, "sh", "-c", h.script(library))
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir = filepath.Dir(library)
		if result := testrig.Finish(t, cmd); result.Status != 0 || result.Stdout != "ok\n" {
			t.Errorf("%s: %+v", h.name, result)
		}
	}
	t.Run("untraced", func(t *testing.T) {
		for _, h := range harms {
			try(t, h)
		}
	})
	t.Run("under run", func(t *testing.T) {
		for _, h := range harms {
			output := filepath.Join(t.TempDir(), "report.json")
			try(t, h, testrig.Binary(t), "run", "--source", "probes", "--format", "json", "-o", output, "--")
			text, err := os.ReadFile(output)
			check(t, err)
			h.checkListing(t, testrig.Parse(t, string(text)))
		}
	})
	t.Run("beside a trace of the machine", func(t *testing.T) {
		watcher := testrig.Watch(t, "--deep")
		act(t, "load LIB probed say ready wait", library).Await(t, "ready")
		for _, h := range harms {
			try(t, h, "env", "AWAIT_PROBES=1")
		}
		document := watcher.Report(t)
		for _, h := range harms {
			h.checkListing(t, document)
		}
	})
}

func TestDebuggerThatComesLaterGetsItsBreakpoint(t *testing.T) {
	watcher := testrig.Watch(t)
	library := pacedDouble(t)
	debugged := actPaced(t, "load LIB alloc 7 say ready wait alloc 1 say again probed", library)
	debugged.Await(t, "ready")
	gdb := testrig.Start(t, exec.Command("gdb", "-q", "-nx", "-p", strconv.Itoa(debugged.PID)))
	gdb.Await(t, "(gdb)")
	awaitProbes(t, debugged.PID, library, false)
	fmt.Fprintln(gdb.Stdin, "break *cuMemAlloc_v2\ncontinue")
	gdb.Await(t, "Continuing")
	proceed(t, debugged)
	gdb.Await(t, "Breakpoint 1,")
	// The probes come back once it has left.
	fmt.Fprintln(gdb.Stdin, "detach\nquit")
	succeed(t, debugged)
	wantGap(t, only(t, watcher.Report(t), debugged.PID), "detached", "gdb")
}

func TestHotLoopThroughAReturnSiteLosesThatProbe(t *testing.T) {
	document, _ := traced(t, "load LIB alloc 100 alloc 20 alloc 3 loop", freshDouble(t))
	wantExact(t, document.Processes[0], books{123, 123, 23})
}

func TestStraceCostsNoProbes(t *testing.T) {
	watcher := testrig.Watch(t)
	library := freshDouble(t)
	args := append([]string{"-o", "/dev/null", actor(t)}, steps("pid load LIB probed alloc 1", library)...)
	output := testrig.Must(t, exec.Command("strace", args...))
	for _, gap := range only(t, watcher.Report(t), printedPID(t, output)).Gaps {
		if gap.Kind != "late_attach" {
			t.Errorf("it has the gap %+v", gap)
		}
	}
}

func TestExcludedUsersAndCgroups(t *testing.T) {
	const nobody = 65534
	hierarchy := t.TempDir()
	check(t, syscall.Mount("none", hierarchy, "cgroup2", 0, ""))
	t.Cleanup(func() { _ = syscall.Unmount(hierarchy, syscall.MNT_DETACH) })
	group, err := os.MkdirTemp(hierarchy, "gpumemtop-test-")
	check(t, err)
	t.Cleanup(func() { _ = os.Remove(group) })
	handle, err := os.Open(group)
	check(t, err)
	defer handle.Close()

	watcher := testrig.Watch(t, "--exclude-user", "nobody", "--exclude-cgroup", "/"+filepath.Base(group))
	library := freshDouble(t)
	pids := map[string]int{}
	for words, attributes := range map[string]*syscall.SysProcAttr{
		"user is excluded":   {Credential: &syscall.Credential{Uid: nobody, Gid: nobody}},
		"cgroup is excluded": {UseCgroupFD: true, CgroupFD: int(handle.Fd())},
	} {
		cmd := exec.Command(actor(t), steps("load LIB say ready wait", library)...)
		cmd.SysProcAttr = attributes
		excluded := testrig.Start(t, cmd)
		excluded.Await(t, "ready")
		if awaitDiscovery(t); isProbed(t, excluded.PID, library) {
			t.Errorf("it has probes though its %s", words)
		}
		succeed(t, excluded)
		pids[words] = excluded.PID
	}
	document := watcher.Report(t)
	for words, pid := range pids {
		wantGap(t, only(t, document, pid), "not_probed", words)
	}
}
