package agent

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

var keptByChildren = []uint64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 1000}

func TestEveryWayToStartAChildIsFollowed(t *testing.T) {
	wantKept(t, unharmed(t, linked(t), "starts_children"), keptByChildren...)
}

func TestCallsThroughTheDriversLookUp(t *testing.T) {
	document := unharmed(t, loading(t), "asks_the_driver", double(t))
	wantKept(t, document, 1000)
	wantCaller(t, document, "asks_the_driver")
}

// CUDA's runtime makes such a call at each exit. Taken to succeed, it would hide every leak.
func TestFailureOfALookedUpReleaseIsSeen(t *testing.T) {
	wantKept(t, unharmed(t, loading(t), "frees_too_late", double(t)), 1000)
}

// Every other scene links it too, or looks it up, and has no gap.
func TestUseOfANewerAllocatorIsAGap(t *testing.T) {
	wantGap(t, unharmed(t, loading(t), "uses_a_newer_allocator", double(t)), "unhooked_api", "")
	wantGap(t, unharmed(t, linked(t), "uses_a_newer_allocator"), "unhooked_api", "")
}

// A copy of the double aborts if it is given another's block.
func TestEachPluginKeepsItsOwnCopyOfARuntime(t *testing.T) {
	second := library(t, "plugin2.so", "testdata/plugin.c", library(t, "libcuda-2.so.1", "-DCOPY=2", "testdata/double.c"))
	document := unharmed(t, loading(t), "mixes_plugins", plugin(t), second)
	if wantKept(t, document, 0); document.Processes[0].Memory.AllocatedBytes != 1+2+4+8 {
		t.Errorf("%+v", document.Processes[0].Memory)
	}
}

func TestKilledProcessLosesNoCall(t *testing.T) {
	document, result := traced(t, linked(t), "is_killed")
	if wantKept(t, document, 1000); result.Status != 137 || document.Processes[0].Memory.Allocations != 501 {
		t.Errorf("%+v, %+v", result, document.Processes[0].Memory)
	}
}

func TestThreadsWaitForRoomInASmallBuffer(t *testing.T) {
	agentOnly(t)
	document, _ := testrig.Traced(t, nil, "--buffer", "64K", "--", linked(t), "churns", "50000")
	if wantKept(t, document, 1000); document.Processes[0].Memory.Allocations != 4*50000+1 {
		t.Errorf("%+v", document.Processes[0].Memory)
	}
}

// Stacks take one descriptor for each live process, and nothing else may.
func TestMoreProcessesThanDescriptors(t *testing.T) {
	agentOnly(t)
	_, finish := startRun(t, func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-ec", `ulimit -n 128; exec "$@"`, "sh"}, cmd.Args...)
	}, "--no-stacks", "--", linked(t), "starts_a_crowd", "200")
	document, _ := finish()
	wantKept(t, document, slices.Repeat([]uint64{1000}, 200)...)
	if document.Memory.PeakBytes != 200*1000 {
		t.Errorf("together: %+v", document.Memory)
	}
}

func TestMusl(t *testing.T) {
	dir := t.TempDir()
	testrig.Must(t, exec.Command("musl-gcc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", dir+"/libcuda.so.1", "testdata/double.c"))
	testrig.Must(t, exec.Command("musl-gcc", "-g", "-o", dir+"/loading", "testdata/loading.c"))
	for _, scene := range []string{"asks_the_driver", "searches"} {
		document := unharmed(t, dir+"/loading", scene, dir+"/libcuda.so.1")
		wantKept(t, document, 1000)
		wantCaller(t, document, "keep_through")
	}
}

// There dlsym is in a library of its own.
func TestGlibc228(t *testing.T) {
	root, dir := testrig.Fetched(t, "glibc-2.28/*/sysroot"), t.TempDir()
	old := []string{"--sysroot=" + root, "-B" + root + "/usr/lib64", "-L" + root + "/usr/lib64", "-Wl,-rpath," + root + "/lib64"}
	old = append(old, "-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu") // the kernel's headers
	runtime := testrig.Compile(t, dir+"/libcuda.so.1", append(old, "-shared", "-fPIC", "-Wl,-Bsymbolic", "testdata/double.c")...)
	old = append(old, "-Wl,--dynamic-linker="+root+"/lib64/ld-2.28.so")
	program := testrig.Compile(t, dir+"/loading", append(old, "testdata/loading.c", "-ldl")...)
	for _, scene := range []string{"asks_the_driver", "searches", "forks_during_a_walk"} {
		document := unharmed(t, program, scene, runtime)
		wantKept(t, document, 1000)
		wantCaller(t, document, "keep_through")
	}
}

// The user has no right that a cluster or a container would withhold, and no folder allows execution.
func TestOrdinaryUserInAConfinedPlace(t *testing.T) {
	agentOnly(t)
	const script = `for dir in /dev/shm /var/tmp "$0"; do mount -t tmpfs -o noexec,mode=1777 none "$dir"; done; cd "$0"
		export TMPDIR="$0" HOME="$0" POCL_CACHE_DIR="$0"
		exec setpriv --reuid ` + nobody + ` --regid ` + nobody + ` --clear-groups "$@"`
	confine := built(t, "confine", "testdata/confine.c")
	confined := func(args ...string) testrig.Result {
		prefix := []string{"--mount", "sh", "-ec", script, testrig.PublicDir(t), confine, testrig.Binary(t)}
		return testrig.Finish(t, exec.Command("unshare", append(prefix, args...)...))
	}
	result := confined("run", "--format", "json", "--", linked(t), "starts_children")
	document := testrig.Parse(t, result.Stderr)
	wantKept(t, document, keptByChildren...)
	wantCaller(t, document, "starts_children")
	if result := confined("verify", "--scenario", "leak,threads"); result.Status != 0 {
		t.Errorf("verify: %+v", result)
	}
}

func TestRootRunsTheCommandAsAnotherUser(t *testing.T) {
	document, _ := testrig.Traced(t, nil, "--user", nobody, "--", linked(t), "starts_children")
	wantKept(t, document, keptByChildren...)
}

func TestWhatTheAgentCannotSeeIsAGap(t *testing.T) {
	agentOnly(t)
	static := built(t, "static", "-static", "testdata/confine.c")
	privileged := filepath.Join(t.TempDir(), "privileged")
	testrig.Must(t, exec.Command("install", "-m", "2755", "-g", nobody, linked(t), privileged))
	for words, command := range map[string][]string{
		"linked statically": {static, "true"},
		"other rights":      {privileged, "keep"},
		"another user":      {"setpriv", "--reuid", nobody, linked(t), "keep"},
		"in a sandbox":      {"unshare", "--pid", "--fork", "--mount-proc", linked(t), "keep"},
		"network namespace": {linked(t), "leaves_the_network"},
		"RTLD_DEEPBIND":     {loading(t), "binds_deeply", plugin(t)},
		"dlmopen":           {loading(t), "opens_a_namespace", plugin(t)},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			wantGap(t, unharmed(t, command...), "not_followed", words)
			gated := testrig.Finish(t, testrig.Command(t, append([]string{"run", "--fail-on", "leak", "--"}, command...)...))
			if gated.Status != 11 {
				t.Errorf("the gate could tell: %+v", gated)
			}
		})
	}
}

// Nothing holds such a library's calls. Its first, made as it loads, may well precede the probes.
func TestProbesClaimNoMoreThanTheySawOfALibraryThatBindsPastTheAgent(t *testing.T) {
	testrig.ProbesOnly(t)
	const atLoad, afterLookUp = 24, 1000
	hasty := library(t, "hasty.so", fmt.Sprint("-DUSE_AT_LOAD=", atLoad), "testdata/plugin.c", double(t))
	for _, scene := range []string{"binds_deeply", "opens_a_namespace"} {
		t.Run(scene, func(t *testing.T) {
			document := unharmed(t, loading(t), scene, hasty)
			if len(document.Processes) != 1 || document.Processes[0].Memory == nil {
				t.Fatalf("%+v", document.Processes)
			}
			switch seen := document.Processes[0].Memory.AllocatedBytes; seen {
			case atLoad + afterLookUp:
			case afterLookUp:
				wantGap(t, document, "late_attach", "libcuda")
			default:
				t.Errorf("%d B were seen", seen)
			}
		})
	}
}

func TestProbesClaimNoMoreThanTheySawOfAProcessThatCannotAskToBeHeld(t *testing.T) {
	testrig.ProbesOnly(t)
	for name, command := range map[string][]string{
		"from its start": {"unshare", "--net", linked(t), "keep"},
		"later":          {linked(t), "leaves_the_network"},
	} {
		t.Run(name, func(t *testing.T) {
			if document := unharmed(t, command...); document.Complete {
				wantKept(t, document, 1000)
			}
		})
	}
}

func TestIgnoredProcessIsLeftAloneAndListed(t *testing.T) {
	document := unharmed(t, "env", "GPUMEMTOP_IGNORE=1", linked(t), "keep")
	wantGap(t, document, "not_probed", "GPUMEMTOP_IGNORE=1")
	for _, p := range document.Processes {
		if p.Memory != nil && p.Memory.AllocatedBytes > 0 {
			t.Errorf("it was traced: %+v", p)
		}
	}
}

// Many programs import TensorFlow or CuPy, and leave the GPU to another framework.
func TestClosedPoolIsAGapOnlyOnceItIsUsed(t *testing.T) {
	agentOnly(t)
	const hooked = "_ZN3tsl12BFCAllocator13DumpMemoryLogEm"
	pool := library(t, "xla_cuda_plugin.so", "testdata/plugin.c", double(t),
		"-Wl,--defsym=GetPjrtApi=use_runtime,--defsym="+hooked+"=use_runtime")
	wantKept(t, unharmed(t, "env", "LD_PRELOAD="+pool, linked(t), "keep"), 1000)
	wantGap(t, unharmed(t, loading(t), "uses_plugin", pool), "not_followed", "xla pool")
	blind, _ := testrig.Traced(t, nil, "--no-stacks", "--", loading(t), "uses_plugin", pool)
	wantGap(t, blind, "not_followed", "xla pool")
}

func TestProgramStartedPastTheCLibraryIsFound(t *testing.T) {
	agentOnly(t)
	t.Parallel()
	recording := filepath.Join(t.TempDir(), "job.gmt")
	record := testrig.Start(t, testrig.Command(t, "record", "-o", recording, "--", linked(t), "execs_by_system_call"))
	record.Await(t, "ready")
	testrig.Eventually(t, "its gap to be recorded", func() bool {
		time.Sleep(200 * time.Millisecond)
		soFar := testrig.Finish(t, testrig.Command(t, "report", "--format", "json", recording))
		return strings.Contains(soFar.Stdout, "left the agent out")
	})
	record.Wait(t)
}

// Python's ctypes and Triton run ldconfig, and ldd runs the loader. Both are static.
func TestTheCLibrarysOwnToolsAreNoGap(t *testing.T) {
	wantKept(t, unharmed(t, "sh", "-ec", `/sbin/ldconfig -p >/dev/null; ldd "$0" >/dev/null; exec "$0" keep`, linked(t)), 1000)
}

func TestStaticLauncherHandsTheAgentOn(t *testing.T) {
	document := unharmed(t, built(t, "static", "-static", "testdata/confine.c"), linked(t), "keep")
	last := document.Processes[len(document.Processes)-1]
	if _, err := os.Stat(last.Command[0]); err != nil || !last.Complete || last.Memory.AllocatedBytes != 1000 {
		t.Errorf("%+v", last)
	}
}
