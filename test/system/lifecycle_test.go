package system

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// lives are scripts, and the books of each image that they go through.
var lives = []struct {
	name, script string
	images       []books
}{
	{"exec", "load LIB alloc 100 exec load LIB alloc 20", []books{{100, 100, 0}, {20, 20, 0}}},
	{"exec from another thread", "load LIB alloc 100 thread alloc 1 exec load LIB alloc 20 free", []books{{101, 101, 0}, {20, 20, 20}}},
	{"main thread exits first", "load LIB alloc 100 outlive alloc 20 churn 1000 free free", []books{{220, 100120, 100120}}},
	{"library loaded after the main thread exits", "outlive load LIB alloc 20", []books{{20, 20, 0}}},
	{"calls left by longjmp", "load LIB abandon 100 alloc 20 churn 2", []books{{121, 221, 200}}},
	{"kill -9", "load LIB alloc 100 alloc 20 free kill", []books{{120, 120, 20}}},
	{"a forked child starts empty", "load LIB alloc 100 fork free alloc 20", []books{{100, 100, 0}, {20, 20, 0}}},
}

func wantLife(t *testing.T, images []report.Process, want []books) {
	t.Helper()
	if len(images) != len(want) {
		t.Fatalf("there are %d images, want %d: %+v", len(images), len(want), images)
	}
	for i, image := range images {
		wantExact(t, image, want[i])
		if !image.Exited {
			t.Errorf("%v has not exited", image.Command)
		}
	}
}

func TestLivesMachineWide(t *testing.T) {
	watcher := testrig.Watch(t)
	pids := make([]int, len(lives))
	for i, life := range lives {
		// A link that closes takes the breakpoints from a child that has none yet, so each has a file of its own.
		process := actPaced(t, strings.NewReplacer("fork", "fork pause", "outlive", "outlive pause").Replace(life.script), pacedDouble(t))
		process.Wait(t)
		pids[i] = process.PID
	}
	document := watcher.Report(t)
	for i, life := range lives {
		t.Run(life.name, func(t *testing.T) {
			family := slices.DeleteFunc(slices.Clone(document.Processes), func(p report.Process) bool {
				return p.PID != pids[i] && (p.PPID == nil || *p.PPID != pids[i])
			})
			wantLife(t, family, life.images)
		})
	}
}

func TestLivesUnderRun(t *testing.T) {
	for _, life := range lives {
		t.Run(life.name, func(t *testing.T) {
			document, _ := traced(t, life.script, freshDouble(t))
			wantLife(t, document.Processes, life.images)
			if document.Memory.OutstandingBytes != 0 {
				t.Errorf("%d B are outstanding after every exit", document.Memory.OutstandingBytes)
			}
		})
	}
}

func TestReusedPIDIsAnotherProcess(t *testing.T) {
	watcher := testrig.Watch(t)
	library := pacedDouble(t)
	var first *testrig.Process
	// Any new thread may take the PID and keep it, so each try frees another.
	testrig.Eventually(t, "a PID to come again", func() bool {
		first = actPaced(t, "load LIB alloc 100", library)
		succeed(t, first)
		check(t, os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(first.PID-1)), 0))
		second := actPaced(t, "load LIB alloc 20", library)
		succeed(t, second)
		return second.PID == first.PID
	})
	images := imagesOf(watcher.Report(t), first.PID)
	wantLife(t, images, []books{{100, 100, 0}, {20, 20, 0}})
	if images[0].ID == images[1].ID {
		t.Errorf("both have the ID %s", images[0].ID)
	}
}

func TestIdentityOfAProcessThatWasGoneBeforeAnyoneLooked(t *testing.T) {
	watcher := testrig.Watch(t)
	library := pacedDouble(t)
	cmd := exec.Command(actor(t), "load", library, "wait", "alloc", "5", "say", "two words")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}, Cloneflags: syscall.CLONE_NEWPID}
	brief := pace(t, testrig.Start(t, cmd), "load ")
	stop(t, watcher.Process)
	succeed(t, brief)
	resume(watcher.Process)
	process := only(t, watcher.Report(t), brief.PID)
	wantExact(t, process, books{5, 5, 0})
	if !slices.Equal(process.Command, cmd.Args) || process.Name != "actor" || *process.User != "nobody" ||
		*process.NSPID != 1 || *process.PPID != os.Getpid() {
		t.Errorf("it is %q %q of %s, inner PID %d, parent %d", process.Name, process.Command, *process.User, *process.NSPID, *process.PPID)
	}
}

func TestAThousandShortLivedProcesses(t *testing.T) {
	watcher := testrig.Watch(t)
	library := freshDouble(t)
	descriptors := len(descriptorsOf(t, watcher.PID))
	batch := func(count int) {
		script := fmt.Sprintf("i=0; while [ $i -lt %d ]; do %s load %s probed alloc 300 alloc 20 free; i=$((i+1)); done",
			count, actor(t), library)
		testrig.Must(t, exec.Command("sh", "-c", script))
	}
	batch(300)
	awaitDiscovery(t)
	heap := anonymousBytes(t, watcher.PID)
	batch(700)
	testrig.Eventually(t, "descriptors to be closed", func() bool { return len(descriptorsOf(t, watcher.PID)) <= descriptors })
	// The books keep a bounded number of exited processes, and the collector needs slack.
	if grown := anonymousBytes(t, watcher.PID) - heap; grown > 16<<20 {
		t.Errorf("the heap grew by %d B", grown)
	}
	document := watcher.Report(t)
	counted := 0
	for _, process := range document.Processes {
		if slices.Contains(process.Command, library) && slices.Contains(process.Command, "300") {
			if counted++; !process.Exited || process.Complete && booksOf(process) != (books{320, 320, 20}) {
				t.Errorf("%+v", process)
			}
		}
	}
	if counted != 1000 {
		t.Errorf("%d processes are listed and %d forgotten, want all 1000", counted, document.ForgottenProcesses)
	}
}

func anonymousBytes(t *testing.T, pid int) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	check(t, err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	kibibytes, err := strconv.Atoi(strings.Fields(rest)[0])
	check(t, err)
	return kibibytes << 10
}

func descriptorsOf(t *testing.T, pid int) (targets []string) {
	t.Helper()
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	check(t, err)
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil {
			targets = append(targets, target)
		}
	}
	return targets
}
