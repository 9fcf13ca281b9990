package opencl_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/tracer"
	"github.com/gpumemtop/gpumemtop/internal/workload/generator"
)

func TestTheObserverDoesNotLinkOpenCL(t *testing.T) {
	file, err := elf.Open(testrig.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if needed, err := file.ImportedLibraries(); err != nil || strings.Contains(fmt.Sprint(needed), "OpenCL") {
		t.Errorf("it needs %v (%v)", needed, err)
	}
}

func TestTheGeneratorIsNotSoughtOnThePath(t *testing.T) {
	alone := filepath.Join(t.TempDir(), "gpumemtop")
	testrig.Must(t, exec.Command("cp", testrig.Binary(t), alone))
	result := testrig.Finish(t, withPoCL(exec.Command(alone, "workload"), "PATH="+filepath.Dir(testrig.Binary(t))))
	expect.Equal(t, "status", result.Status, 1)
	expectWords(t, result.Stderr, "gpumemtop-workload must lie beside gpumemtop")
}

func TestNoDeviceIsExplained(t *testing.T) {
	for variable, words := range map[string]string{
		"OCL_ICD_VENDORS=" + t.TempDir(): "install your GPU's OpenCL runtime",
		"POCL_CACHE_DIR=/dev/null/cache": "offers this user no OpenCL device",
	} {
		expectWords(t, testrig.Finish(t, withPoCL(testrig.Command(t, "workload"), variable)).Stderr, words)
	}
}

// watchChildren traces this process's future children, and returns a function that
// gives those with traced calls so far.
func watchChildren(t *testing.T) func() []snapshot.Process {
	t.Helper()
	testrig.NeedRoot(t)
	books := monitor.New()
	trace, err := tracer.Start(tracer.Options{PIDs: []int{os.Getpid()}}, books.Apply)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = trace.Close() })
	return func() []snapshot.Process {
		trace.Sync()
		return slices.DeleteFunc(books.Snapshot(snapshot.Query{}).Processes, func(p snapshot.Process) bool { return !p.Traced })
	}
}

func TestAnEndlessWorkloadIsBoundedAndHasTheUsersRights(t *testing.T) {
	cache := testrig.PublicDir(t)
	if err := os.Chmod(cache, 0o777); err != nil {
		t.Fatal(err)
	}
	traced := watchChildren(t)
	testrig.Start(t, withPoCL(testrig.Command(t, "workload", "leak", "--rounds", "4", "--pace", "1ms", "--forever"),
		"SUDO_UID=65534", "SUDO_GID=65534", "POCL_CACHE_DIR="+cache))
	testrig.Eventually(t, "three starts", func() bool { return len(traced()) == 1 && traced()[0].Memory.Allocations > 3*8 })
	process := traced()[0]
	expect.Equal(t, "peak", process.Memory.Peak, 3*mib)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.NSPID))
	expectWords(t, string(status), "Uid:\t65534\t65534\t65534\t65534")
}

func TestAReplaysProcessesDieWithIt(t *testing.T) {
	never := allocate(first, 2, 1, 0)
	never.Time = 1 << 50
	path := save(t, madeUp(allocate(first, 1, 1, 0), never))
	replay, standIn := testrig.Start(t, withPoCL(testrig.Command(t, "replay", "--speed", "1", path))), 0
	isStandIn := func(pid int) bool {
		arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // a zombie has none
		return strings.Contains(string(arguments), generator.StandInCommand)
	}
	testrig.Eventually(t, "the stand-in", func() bool {
		family := procs.Descendants(replay.PID)
		if i := slices.IndexFunc(family, isStandIn); i >= 0 {
			standIn = family[i]
		}
		return standIn != 0
	})
	replay.Signal(syscall.SIGKILL)
	testrig.Eventually(t, "the stand-in's end", func() bool { return !isStandIn(standIn) })
}
