package stacks_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestOverloadSparesAccountingAndLargeAllocations(t *testing.T) {
	testrig.ProbesOnly(t)
	program := testrig.Start(t, exec.Command(compile(t, t.TempDir()+"/flood", "testdata/flood.c")))
	program.Await(t, "ready")
	watcher := testrig.Watch(t, "-p", strconv.Itoa(program.PID))
	watcher.Signal(syscall.SIGSTOP)
	fmt.Fprintln(program.Stdin)
	program.Await(t, "done")
	watcher.Signal(syscall.SIGCONT)

	document := watcher.Report(t)
	process := findProcess(t, document, withPID(program.PID))
	if process.Memory.Allocations != 2001 || process.Memory.Frees != 2000 || document.LostEvents != 0 {
		t.Errorf("memory is %+v, with %d events lost", process.Memory, document.LostEvents)
	}
	if without := value(process.WithoutStack); without.Allocations == 0 || without.Bytes != 64*without.Allocations {
		t.Errorf("without a stack: %+v, want some of the small ones", without)
	}
	checkWhole(t, siteOf(t, process, 32<<20, 1), "large@large", "main@flood_main")
}

// While the observer is stopped, copies of these stacks would fill the ring several times.
func TestARepeatedStackIsNotCopied(t *testing.T) {
	testrig.ProbesOnly(t)
	for frame, command := range map[string][]string{
		"allocate@repeat":    {compile(t, t.TempDir()+"/repeat", "testdata/repeat.c")},
		"allocate@repeat_py": {debianPython, "testdata/repeat.py"},
	} {
		t.Run(frame, func(t *testing.T) {
			program := testrig.Start(t, exec.Command(command[0], command[1:]...))
			program.Await(t, "made 0")
			watcher := testrig.Watch(t, "-p", strconv.Itoa(program.PID))
			runtimes, ids := mapOf(t, watcher.PID, "stack_runtimes"), mapOf(t, watcher.PID, "stack_ids")
			if command[0] == debianPython {
				testrig.Eventually(t, "Python to be found", func() bool { return hasKeys(runtimes) })
			}
			fmt.Fprintln(program.Stdin, 1)
			testrig.Eventually(t, "the stack to be learnt", func() bool { return hasKeys(ids) })

			watcher.Signal(syscall.SIGSTOP)
			fmt.Fprintln(program.Stdin, 2000)
			program.Await(t, "made 2000")
			watcher.Signal(syscall.SIGCONT)
			program.Wait(t)
			testrig.Eventually(t, "the process to leave the maps", func() bool { return !hasKeys(ids) && !hasKeys(runtimes) })
			checkWhole(t, siteOf(t, findProcess(t, watcher.Report(t), withPID(program.PID)), 8001, 2001), "...", frame)
		})
	}
}

// mapOf opens one of an observer's BPF maps.
func mapOf(t *testing.T, pid int, name string) *ebpf.Map {
	t.Helper()
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	for _, descriptor := range descriptors {
		text, _ := os.ReadFile(descriptor)
		match := regexp.MustCompile(`map_id:\s*(\d+)`).FindSubmatch(text)
		if match == nil {
			continue
		}
		id, _ := strconv.Atoi(string(match[1]))
		table, err := ebpf.NewMapFromID(ebpf.MapID(id))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { table.Close() })
		if info, err := table.Info(); err == nil && info.Name == name {
			return table
		}
	}
	t.Fatalf("the observer has no map %s", name)
	return nil
}

func hasKeys(table *ebpf.Map) bool {
	key, _ := table.NextKeyBytes(nil)
	return key != nil
}
