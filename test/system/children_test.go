package system

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func childrenOf(document *report.Document, pid int) []report.Process {
	return slices.DeleteFunc(slices.Clone(document.Processes), func(p report.Process) bool { return p.PPID == nil || *p.PPID != pid })
}

// linksOnHooks counts a tracer's links that have return probes, which tripwires have not.
func linksOnHooks(t *testing.T, tracer int, library string) int {
	t.Helper()
	return len(slices.DeleteFunc(linkDescriptions(t, tracer), func(text string) bool {
		return !strings.Contains(text, "uretprobe") || !strings.Contains(text, library)
	}))
}

func TestIdleChildrenLeaveTheProbesOfThoseThatCall(t *testing.T) {
	const children, kept = 40, 4
	needDescribedLinks(t)
	watcher := testrig.Watch(t)
	library := pacedDouble(t)
	parent := actPaced(t, "load LIB alloc 1 brood "+strconv.Itoa(children)+" alloc 9 probed alloc 20", library)
	parent.Await(t, "brooding")
	awaitDiscovery(t)
	testrig.Eventually(t, "the idle to be parked", func() bool { return linksOnHooks(t, watcher.PID, library) == 1+kept })
	succeed(t, parent)
	document := watcher.Report(t)
	wantExact(t, only(t, document, parent.PID), books{1, 1, 0})
	// Each is either whole, or says that it is not.
	listed, exact := childrenOf(document, parent.PID), 0
	for _, child := range listed {
		if child.Complete {
			exact++
			wantBooks(t, child, books{29, 29, 0})
		} else {
			wantGap(t, child, "late_attach", "libcuda")
		}
	}
	if len(listed) != children || exact != kept {
		t.Errorf("%d children are listed and %d exact, want %d and %d", len(listed), exact, children, kept)
	}
}

func TestIdleProgramsAreParkedToo(t *testing.T) {
	const programs, kept = 20, 16
	needDescribedLinks(t)
	loader := testrig.CopyFile(t, systemLoader, filepath.Join(t.TempDir(), "libOpenCL.so"), 0o644)
	for range programs {
		act(t, "load LIB say ready wait", loader).Await(t, "ready")
	}
	watcher := testrig.Watch(t)
	testrig.Eventually(t, "the idle to be parked", func() bool { return linksOnHooks(t, watcher.PID, loader) == kept })
}

func TestIdleChildrenUnderRunAreExact(t *testing.T) {
	const children = 40
	document, _ := traced(t, "load LIB alloc 1 brood "+strconv.Itoa(children)+" alloc 9", freshDouble(t))
	if len(document.Processes) != 1+children || !document.Complete || document.Memory.AllocatedBytes != 1+9*children {
		t.Errorf("%d processes allocated %d B, and complete is %t", len(document.Processes), document.Memory.AllocatedBytes, document.Complete)
	}
}

func TestChildThatOutrunsItsProbesIsNeverShownAsExact(t *testing.T) {
	watcher := testrig.Watch(t)
	parent := actPaced(t, "load LIB alloc 1 say ready wait fork alloc 20 say called wait alloc 300", pacedDouble(t))
	parent.Await(t, "ready")
	stop(t, watcher.Process)
	proceed(t, parent)
	parent.Await(t, "called")
	resume(watcher.Process)
	awaitDiscovery(t)
	succeed(t, parent)
	children := childrenOf(watcher.Report(t), parent.PID)
	if len(children) != 1 {
		t.Fatalf("%+v", children)
	}
	wantBooks(t, children[0], books{300, 300, 0})
	wantGap(t, children[0], "late_attach", "libcuda")
}

func TestChosenPIDBringsTheDescendantsThatItHasAlready(t *testing.T) {
	script := "pid load " + freshDouble(t) + " say ready wait alloc 9"
	launcher := testrig.Start(t, exec.Command("sh", "-c", `sh -c "$0 $1; :"; :`, actor(t), script))
	launcher.Await(t, "ready")
	watcher := testrig.Watch(t, "-p", strconv.Itoa(launcher.PID))
	worker := printedPID(t, succeed(t, launcher))
	wantBooks(t, only(t, testrig.Parse(t, succeed(t, watcher.Process)), worker), books{9, 9, 0})
}

func TestDescendantThatOutlivesTheCommandLeavesTheGateUndecided(t *testing.T) {
	const undecided = 11
	script := `exec 3<&0; "$0" load "$1" alloc 1 free; "$0" wait <&3 >/dev/null 2>&1 &`
	run := testrig.Start(t, testrig.Command(t, "run", "--source", "probes", "--fail-on", "leak", "--",
		"sh", "-c", script, actor(t), freshDouble(t)))
	run.Await(t, "still ran")
	if result := run.Wait(t); result.Status != undecided {
		t.Errorf("%+v", result)
	}
}
