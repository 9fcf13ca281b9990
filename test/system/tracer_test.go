package system

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf/features"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func resume(p *testrig.Process) { p.Signal(syscall.SIGCONT) }

// stop returns once all threads of a process have stopped.
func stop(t *testing.T, p *testrig.Process) {
	t.Helper()
	p.Signal(syscall.SIGSTOP)
	testrig.Eventually(t, "it to stop", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.PID))
		for _, thread := range threads {
			if stat, _ := os.ReadFile(thread); !strings.Contains(string(stat), ") T ") {
				return false
			}
		}
		return true
	})
}

func TestKillingTheTracerAtAnyMomentLeavesNoTrace(t *testing.T) {
	library := freshDouble(t)
	victim := act(t, "load LIB say ready churn 4000000000", library)
	victim.Await(t, "ready")
	// The moments are spread over its start-up, and the last is for certain after it.
	for moment := range 7 {
		tracer := testrig.Start(t, testrig.Command(t, "report", "--format", "json"))
		if time.Sleep(time.Duration(moment) * 80 * time.Millisecond); moment == 6 {
			tracer.Await(t, "gpumemtop: tracing")
			awaitProbes(t, victim.PID, library, true)
		}
		tracer.Signal(syscall.SIGKILL)
		tracer.Wait(t)
		awaitProbes(t, victim.PID, library, false)
	}
	victim.Signal(syscall.SIGTERM)
	if result := victim.Wait(t); result.Status != 128+int(syscall.SIGTERM) {
		t.Errorf("the watched program had ended with status %d\n%s", result.Status, result.Stderr)
	}
}

func TestKillingRunLeavesItsCommandRunning(t *testing.T) {
	library := freshDouble(t)
	input, feed, err := os.Pipe()
	check(t, err)
	defer feed.Close()
	cmd := testrig.Command(t, append([]string{"run", "--source", "probes", "--", actor(t)},
		steps("load LIB pid wait churn 10 say survived", library)...)...)
	cmd.Stdin = input
	run := testrig.Start(t, cmd)
	run.Await(t, "pid=")
	command := printedPID(t, run.Stdout())
	awaitProbes(t, command, library, true)
	run.Signal(syscall.SIGKILL)
	awaitProbes(t, command, library, false)
	feed.Close()
	run.Await(t, "survived")
}

func TestStoppedTracerBlocksNobody(t *testing.T) {
	watcher := testrig.Watch(t)
	known := actPaced(t, "load LIB wait churn 1000", pacedDouble(t))
	stop(t, watcher.Process)
	unknown := act(t, "load LIB churn 1000", freshDouble(t))
	succeed(t, known)
	succeed(t, unknown)
	resume(watcher.Process)
	document := watcher.Report(t)
	wantExact(t, only(t, document, known.PID), books{100, 100000, 100000})
	wantGap(t, only(t, document, unknown.PID), "late_attach", "")
}

func TestTwoInstancesAreBothExact(t *testing.T) {
	watcher := testrig.Watch(t)
	const script = "load LIB alloc 5 churn 2000"
	output := filepath.Join(t.TempDir(), "report.json")
	args := append([]string{"run", "--source", "probes", "--format", "json", "-o", output, "--", actor(t)},
		steps(script, pacedDouble(t))...)
	succeed(t, pace(t, testrig.Start(t, testrig.Command(t, args...)), script))
	text, err := os.ReadFile(output)
	check(t, err)
	launched, want := testrig.Parse(t, string(text)).Processes[0], books{105, 200005, 200000}
	wantExact(t, launched, want)
	wantExact(t, only(t, watcher.Report(t), launched.PID), want)
}

func TestChosenPIDsAloneTakeTrapsAndTheirChildrenAreFollowed(t *testing.T) {
	library := freshDouble(t)
	chosen := act(t, "load LIB say ready wait thread alloc 100 fork pid wait alloc 20", library)
	unrelated := act(t, "load LIB say ready wait alloc 1", library)
	chosen.Await(t, "ready")
	unrelated.Await(t, "ready")
	watcher := testrig.Watch(t, "-p", strconv.Itoa(chosen.PID))
	if !isProbed(t, chosen.PID, library) || isProbed(t, unrelated.PID, library) {
		t.Error("only the chosen process is to have breakpoints")
	}
	succeed(t, unrelated)
	links := linksOf(t, watcher.PID)
	proceed(t, chosen)
	chosen.Await(t, "pid=")
	testrig.Eventually(t, "the child's own links", func() bool { return linksOf(t, watcher.PID) >= links+linksForDouble() })
	child := printedPID(t, succeed(t, chosen))
	// The watch ends by itself, with the last of them.
	document := testrig.Parse(t, succeed(t, watcher.Process))
	wantBooks(t, only(t, document, chosen.PID), books{100, 100, 0})
	wantBooks(t, only(t, document, child), books{20, 20, 0})
	if len(document.Processes) != 2 {
		t.Errorf("others are listed: %+v", document.Processes)
	}
}

func linksOf(t *testing.T, tracer int) int { return len(linkDescriptions(t, tracer)) }

// linksForDouble is how many links, at least, it takes to probe its two functions.
func linksForDouble() int {
	if features.HaveBPFLinkUprobeMulti() == nil {
		return 2
	}
	return 3
}

func TestKernelThatKillsConfinedProcesses(t *testing.T) {
	t.Setenv("GPUMEMTOP_ASSUME_SECCOMP_HAZARD", "1")
	library := freshDouble(t)
	wantRefusal := func(words string, args ...string) {
		t.Helper()
		if result := testrig.Finish(t, testrig.Command(t, args...)); result.Status != 1 ||
			!strings.Contains(result.Stdout+result.Stderr, words) {
			t.Errorf("%v: %+v, want status 1 and %q", args, result, words)
		}
	}
	wantRefusal("machine-wide tracing is refused", "report", "-d", "1ms")
	wantRefusal("FAIL  safety", "doctor")

	confined := act(t, "load LIB confine say ready wait", library)
	confined.Await(t, "ready")
	wantRefusal("is confined by seccomp", "report", "-d", "1ms", "-p", strconv.Itoa(confined.PID))

	free := act(t, "load LIB say ready wait alloc 9", library)
	free.Await(t, "ready")
	watcher := testrig.Watch(t, "-p", strconv.Itoa(free.PID))
	succeed(t, free)
	wantBooks(t, only(t, watcher.Report(t), free.PID), books{9, 9, 0})

	document, _ := traced(t, "load LIB alloc 9 exec confine load LIB alloc 1", library)
	if len(document.Processes) != 2 {
		t.Fatalf("%+v", document.Processes)
	}
	wantExact(t, document.Processes[0], books{9, 9, 0})
	wantBooks(t, document.Processes[1], books{})
	wantGap(t, document.Processes[1], "not_probed", "confined by seccomp")
}
