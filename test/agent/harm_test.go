package agent

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

// touchyPrograms would each notice one way of watching them. Each keeps 1000 bytes.
func touchyPrograms(t *testing.T) map[string][]string {
	unwinding := built(t, "unwinding", "testdata/unwinding.cc", double(t))
	ownLoader := library(t, "own_loader.so", `-DRUNTIME="`+double(t)+`"`, "-Wl,-z,now", "testdata/own_loader.c")
	return map[string][]string{
		"no tracer, thread or descriptor":  {linked(t), "looks_at_itself"},
		"a wait is not interrupted":        {linked(t), "waits_while_a_child_ends"},
		"errno, dlerror and the heap":      {linked(t), "keeps_its_state"},
		"all descriptors closed":           {linked(t), "closes_all_descriptors"},
		"fork while the loader is busy":    {loading(t), "forks_during_a_walk", double(t)},
		"fibers":                           {linked(t), "switches_fibers"},
		"exception":                        {unwinding, "throws"},
		"cancellation":                     {unwinding, "cancels"},
		"all signals blocked":              {loading(t), "calls_with_signals_blocked", double(t)},
		"what dlsym finds":                 {loading(t), "searches", double(t)},
		"a variable named like a function": {loading(t), "uses_plugin", ownLoader},
		"such a variable in the program":   {built(t, "importer", "testdata/importer.c", ownLoader)},
	}
}

// withOtherTools adds programs in which another tool does what the agent does.
func withOtherTools(t *testing.T, programs map[string][]string) map[string][]string {
	preloaded := func(library, scene string) []string {
		return []string{"env", "LD_PRELOAD=" + library, linked(t), scene, "100"}
	}
	builtWith := func(flag string) []string {
		program := built(t, "loading"+strings.ReplaceAll(flag, "=", "-"), flag, "testdata/loading.c")
		return []string{"env", "--chdir", t.TempDir(), program, "asks_the_driver", double(t)}
	}
	programs["jemalloc"] = preloaded("libjemalloc.so.2", "churns")
	programs["tcmalloc"] = preloaded("libtcmalloc_minimal.so.4", "churns")
	programs["another preload"] = preloaded(library(t, "preload.so", "testdata/preload.c"), "looks_at_itself")
	programs["AddressSanitizer"] = builtWith("-fsanitize=address")
	programs["gprof"] = builtWith("-pg")
	return programs
}

func TestProgramsBehaveAsWithoutRun(t *testing.T) {
	for name, command := range withOtherTools(t, touchyPrograms(t)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantKept(t, unharmed(t, command...), 1000)
		})
	}
}

// In the agent's turn both watch the same process at once.
func TestProgramsBehaveAsEverBesideServe(t *testing.T) {
	programs, plain := withOtherTools(t, touchyPrograms(t)), map[string]testrig.Result{}
	for name, command := range programs {
		plain[name] = testrig.Finish(t, exec.Command(command[0], command[1:]...))
	}
	dir := t.TempDir()
	server := testrig.Start(t, testrig.Command(t, "serve", "--listen", "127.0.0.1:0",
		"--socket", filepath.Join(dir, "socket"), "--dump-dir", dir))
	server.Await(t, "gpumemtop: tracing")
	for name, command := range programs {
		var result testrig.Result
		if testrig.ThroughAgent() {
			document, underRun := traced(t, command...)
			wantKept(t, document, 1000)
			result = underRun
		} else {
			result = testrig.Finish(t, exec.Command(command[0], command[1:]...))
		}
		if result != plain[name] {
			t.Errorf("%s: alone %+v\nbeside serve: %+v", name, plain[name], result)
		}
	}
}

func TestCommandInheritsIgnoredAndBlockedSignals(t *testing.T) {
	parent := []string{"--ignore-signal=HUP,PIPE", "--block-signal=TERM,CHLD,USR1"}
	show := []string{"grep", "^Sig[BI]", "/proc/self/status"}
	plain := testrig.Must(t, exec.Command("env", slices.Concat(parent, show)...))
	run := testrig.Command(t, slices.Concat([]string{"run", "--"}, show)...)
	if got := testrig.Must(t, exec.Command("env", slices.Concat(parent, run.Args)...)); got != plain {
		t.Errorf("without run:\n%swith run:\n%s", plain, got)
	}
}

func TestValgrindFindsNoFault(t *testing.T) {
	t.Parallel()
	document := unharmed(t, "valgrind", "--quiet", "--error-exitcode=1", linked(t), "churns", "10")
	if testrig.ThroughAgent() {
		wantKept(t, document, 1000)
		wantCaller(t, document, "keep")
	}
}

func TestDebuggerStopsInAHookedFunction(t *testing.T) {
	t.Parallel()
	document, result := traced(t, "gdb", "-batch", "-nx", "-ex", "break main", "-ex", "run",
		"-ex", "break double.c:cuMemAlloc_v2", "-ex", "continue", "-ex", "backtrace", "-ex", "continue",
		"--args", linked(t), "keep")
	for _, want := range []string{"size=1000", " in main ", "exited normally"} {
		if !strings.Contains(result.Stdout, want) {
			t.Errorf("%q is missing from %+v", want, result)
		}
	}
	if testrig.ThroughAgent() {
		wantKept(t, document, 1000)
	}
}
