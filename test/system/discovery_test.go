package system

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cilium/ebpf/features"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

const systemLoader = "/usr/lib/x86_64-linux-gnu/libOpenCL.so.1"

func TestLibraryOfAnyNameIsFoundWhenMapped(t *testing.T) {
	watcher := testrig.Watch(t)
	library := testrig.CopyFile(t, paced(t), filepath.Join(t.TempDir(), "env", "plugin.bin"), 0o644)
	user := actPaced(t, "load LIB alloc 128 alloc 64 free", library)
	succeed(t, user)
	wantExact(t, only(t, watcher.Report(t), user.PID), books{192, 192, 64})
}

func TestProcessOlderThanTheTraceWithItsLibraryDeleted(t *testing.T) {
	library := freshDouble(t)
	old := act(t, "load LIB alloc 1000 say ready wait free alloc 64", library)
	old.Await(t, "ready")
	check(t, os.Remove(library))
	watcher := testrig.Watch(t)
	succeed(t, old)
	process := only(t, watcher.Report(t), old.PID)
	wantBooks(t, process, books{64, 64, 0})
	wantGap(t, process, "late_attach", "libcuda-1a2b3c.so")
}

func TestLibraryUpgradedWhileInUse(t *testing.T) {
	watcher := testrig.Watch(t)
	library := pacedDouble(t)
	before := actPaced(t, "load LIB alloc 1 say ready wait alloc 2", library)
	before.Await(t, "ready")
	check(t, os.Rename(testrig.CopyFile(t, newerDouble(t), library+".new", 0o644), library))
	after := actPaced(t, "load LIB alloc 40", library)
	succeed(t, after)
	succeed(t, before)
	document := watcher.Report(t)
	wantExact(t, only(t, document, before.PID), books{3, 3, 0})
	wantExact(t, only(t, document, after.PID), books{40, 40, 0})
}

// Probes at the old offsets would break the new code.
func TestLibraryOverwrittenInPlace(t *testing.T) {
	watcher := testrig.Watch(t)
	library := pacedDouble(t)
	before := actPaced(t, "load LIB alloc 1 say ready wait kill", library)
	before.Await(t, "ready")
	testrig.CopyFile(t, newerDouble(t), library, 0o644)
	after := act(t, "load LIB say ready wait alloc 40 churn 10", library)
	proceed(t, after)
	after.Await(t, "ready")
	awaitProbes(t, after.PID, library, true)
	awaitDiscovery(t)
	succeed(t, after)
	document := watcher.Report(t)
	wantBooks(t, only(t, document, after.PID), books{140, 1040, 1000})
	wantGap(t, only(t, document, before.PID), "detached", "overwritten")
}

// How many are exact depends on the machine's load, so the benchmark measures that.
func TestFirstBufferOnARealRuntime(t *testing.T) {
	program := built(t, "first_buffer", "testdata/first_buffer.c")
	watcher := testrig.Watch(t, "--no-stacks")
	dir := t.TempDir()
	var pids []int
	for i := range 40 {
		loader := systemLoader
		if i%2 == 0 { // one that was never seen
			loader = testrig.CopyFile(t, systemLoader, filepath.Join(dir, fmt.Sprintf("libOpenCL-%06x.so", i)), 0o644)
		}
		process := testrig.Start(t, exec.Command(program, loader, strconv.Itoa(1000+i)))
		succeed(t, process)
		pids = append(pids, process.PID)
	}
	document, exact := watcher.Report(t), 0
	for i, pid := range pids {
		if process := only(t, document, pid); process.Complete {
			exact++
			wantBooks(t, process, books{uint64(1000 + i), uint64(1000 + i), 0})
		}
	}
	if t.Logf("%d of %d are exact", exact, len(pids)); exact == 0 && features.HaveBPFLinkUprobeMulti() == nil {
		t.Error("none is vouched for")
	}
}

func TestLoaderThatWasNeverUsedIsNoGap(t *testing.T) {
	idle := act(t, "load LIB say ready wait", testrig.CopyFile(t, systemLoader, filepath.Join(t.TempDir(), "libOpenCL.so"), 0o644))
	idle.Await(t, "ready")
	if listed := imagesOf(testrig.Watch(t).Report(t), idle.PID); len(listed) != 0 {
		t.Errorf("a process that has loaded no vendor's library is listed: %+v", listed)
	}
}

func TestProcessThatOutrunsItsProbesIsNeverShownAsExact(t *testing.T) {
	watcher := testrig.Watch(t)
	var pids []int
	for range 50 {
		racer := act(t, "load LIB alloc 128 alloc 64 free", freshDouble(t))
		succeed(t, racer)
		pids = append(pids, racer.PID)
	}
	document := watcher.Report(t)
	for _, pid := range pids {
		if process := only(t, document, pid); booksOf(process) != (books{192, 192, 64}) {
			wantGap(t, process, "late_attach", "libcuda-1a2b3c.so")
		}
	}
}

func TestRunNeverComesTooLate(t *testing.T) {
	var script []string
	for i := range 40 {
		// From the main thread, from another, and in a forked child.
		prefix := []string{"", "thread", "fork"}[i%3]
		script = append(script, fmt.Sprintf("%s %s load %s alloc %d &", actor(t), prefix, freshDouble(t), 1000+i))
	}
	document, _ := testrig.Traced(t, nil, "--source", "probes", "--", "sh", "-c", strings.Join(script, "\n")+"\nwait")
	if len(document.Processes) != 40 || !document.Complete || document.Memory.AllocatedBytes != 40*1000+39*40/2 {
		t.Errorf("%d processes allocated %d B, and complete is %t", len(document.Processes), document.Memory.AllocatedBytes, document.Complete)
	}
}

// It is gone before its files have been read, the agent's included.
func TestCommandThatLoadsARuntimeAndExitsAtOnceIsNoGap(t *testing.T) {
	for range 5 {
		if document, _ := traced(t, "load LIB", double(t)); !document.Complete {
			t.Fatalf("%+v", document.Gaps)
		}
	}
}

func TestDamagedFilesNamedLikeARuntimeAreSkippedWithAReason(t *testing.T) {
	whole, err := os.ReadFile(double(t))
	check(t, err)
	watcher := testrig.Watch(t)
	reasons := map[int]string{}
	for reason, content := range map[string][]byte{
		"cut off":         whole[:len(whole)/2],
		"too short":       whole[:20],
		"not an ELF file": []byte(strings.Repeat("text ", 100)),
		"not built for":   append(append(append([]byte{}, whole[:18]...), 0xb7), whole[19:]...),
	} {
		path := filepath.Join(t.TempDir(), "libcuda.so.1")
		check(t, os.WriteFile(path, content, 0o644))
		mapper := act(t, "map LIB say ready wait", path)
		mapper.Await(t, "ready")
		reasons[mapper.PID] = reason
	}
	document := watcher.Report(t)
	for pid, reason := range reasons {
		wantGap(t, only(t, document, pid), "unhooked_api", reason)
	}
}

func TestOneProcessCannotHaveFilesProbedWithoutLimit(t *testing.T) {
	const limit = 32
	watcher := testrig.Watch(t)
	var script []string
	for range limit + 5 {
		script = append(script, "load", freshDouble(t))
	}
	greedy := act(t, strings.Join(script, " ")+" say ready wait", "")
	greedy.Await(t, "ready")
	other := actPaced(t, "load LIB alloc 7", pacedDouble(t))
	succeed(t, other)
	document := watcher.Report(t)
	probed := slices.DeleteFunc(script, func(word string) bool { return !slices.Contains(document.Libraries, word) })
	if len(probed) != limit {
		t.Errorf("%d of its files are probed, want %d", len(probed), limit)
	}
	wantGap(t, only(t, document, greedy.PID), "table_full", "for each process")
	wantExact(t, only(t, document, other.PID), books{7, 7, 0})
}
