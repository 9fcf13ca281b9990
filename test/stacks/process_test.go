package stacks_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

var briefFrames = []string{"allocate@brief_allocate", "hidden@hidden", "vendor_call@vendor_call", "main@brief_main"}

func withPID(pid int) func(report.Process) bool {
	return func(p report.Process) bool { return p.PID == pid }
}

const splitDebugFile = `objcopy --only-keep-debug libvendor.so vendor.debug
	objcopy --strip-all --add-gnu-debuglink=vendor.debug libvendor.so`

func TestProcessThatExitsAtOnce(t *testing.T) {
	dir := t.TempDir()
	program := compile(t, dir+"/brief", "testdata/brief.c", compileVendor(t, dir))
	shell(t, dir, splitDebugFile)
	process, _ := trace(t, program)
	checkWhole(t, siteOf(t, process, 2001, 1), briefFrames...)
}

// The program exists only in its own mount namespace, which is gone with it.
func TestAnotherMountNamespace(t *testing.T) {
	testrig.NeedRoot(t)
	testrig.ProbesOnly(t)
	dir, hidden := t.TempDir(), t.TempDir()
	compile(t, dir+"/brief", "testdata/brief.c", "-L"+filepath.Dir(compileVendor(t, dir)), "-lvendor", "-Wl,-rpath,$ORIGIN")
	script := fmt.Sprintf("mount -t tmpfs none %[2]s; cp %[1]s/* %[2]s; exec %[2]s/brief wait", dir, hidden)
	program := testrig.Start(t, exec.Command("unshare", "--mount", "sh", "-ec", script))
	program.Await(t, "ready")
	watcher := testrig.Watch(t)
	holds := func(name string) bool {
		return slices.ContainsFunc(openFiles(watcher.PID), func(path string) bool { return strings.HasSuffix(path, "/"+name) })
	}
	testrig.Eventually(t, "the observer to open the process's files", func() bool { return holds("libvendor.so") })
	program.Wait(t)
	testrig.Eventually(t, "the observer to close them", func() bool { return !holds("brief") && !holds("libvendor.so") })
	site := siteOf(t, findProcess(t, watcher.Report(t), withPID(program.PID)), 2001, 1)
	checkWhole(t, site, briefFrames...)
	if module := value(site.Stack[0].Module); module != hidden+"/brief" {
		t.Errorf("the module is %q", module)
	}
}

func openFiles(pid int) (paths []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, link := range links {
		path, _ := os.Readlink(link)
		paths = append(paths, path)
	}
	return paths
}
