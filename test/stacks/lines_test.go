package stacks_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/stacks/origin"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const nobody = 65534

func TestALineIsQuotedOnlyIfItsUserCanReadItAndItIsUnchanged(t *testing.T) {
	testrig.ProbesOnly(t)
	dir := testrig.PublicDir(t)
	shell(t, ".", "cp testdata/quoted.c testdata/gpu.h "+dir)
	secret, edited := dir+"/secret", dir+"/edited"
	err := errors.Join(os.WriteFile(secret, []byte("root only\n"), 0o640), os.WriteFile(edited, []byte("newer\n"), 0o644),
		os.Chtimes(edited, time.Time{}, time.Now().Add(time.Hour)))
	if err != nil {
		t.Fatal(err)
	}
	program := compile(t, dir+"/quoted", fmt.Sprintf("-DSECRET=%q", secret), fmt.Sprintf("-DEDITED=%q", edited), dir+"/quoted.c")
	for user, wantSecret := range map[int]string{0: "root only", nobody: ""} {
		path := fmt.Sprint(dir, "/", user, ".gmt")
		testrig.Must(t, testrig.Command(t, "record", "-o", path, "--user", fmt.Sprint(user), "--",
			"env", "POCL_CACHE_DIR="+testrig.SharedDir(t), program))
		stacks := stacksBySize(t, path)
		for size, want := range map[uint64]string{7301: "LEAK(7301); /* quoted */", 7302: wantSecret, 7303: ""} {
			if got := origin.Frame(stacks[size]); got.Text != want || !got.User || got.Line == 0 {
				t.Errorf("user %d, size %d: got %+v, want the text %q", user, size, got, want)
			}
		}
	}
}

func TestNotebookCellsHaveTheirNumbersAndText(t *testing.T) {
	path := t.TempDir() + "/trace.gmt"
	cmd := testrig.Command(t, "record", "-o", path, "--", "env", "IPYTHONDIR="+t.TempDir(), debianPython, "testdata/notebook.py")
	recorder := testrig.Start(t, cmd)
	recorder.Await(t, "ready")
	// Cells are read from the kernel's memory, so it must outlive their naming.
	testrig.Eventually(t, "the last cell to be named", func() bool {
		soFar, _ := readStacks(path) // the file may have no event yet
		return len(soFar[7103].Frames) > 0
	})
	recorder.Wait(t)
	stacks := stacksBySize(t, path)
	for size, want := range map[uint64]string{
		7101: "cell [2]:2 kept.append(cl.Buffer(context, 1, size))",
		7102: "cell [4]:3 kept.append(cl.Buffer(context, 1, size))",
		7103: "cell [5]:2 kept.append(cl.Buffer(context, 1, 7103))",
	} {
		if frame := origin.Frame(stacks[size]); origin.Label(frame)+" "+frame.Text != want {
			t.Errorf("size %d: got %+v, want %s", size, frame, want)
		}
	}
	key := func(size uint64) string { return origin.Key(origin.Frame(stacks[size])) }
	if key(7101) != key(7102) || key(7101) == key(7103) {
		t.Errorf("the keys are %q, %q and %q", key(7101), key(7102), key(7103))
	}
}

func TestPyOpenCLsPoolIsToldFromItsPlainAllocator(t *testing.T) {
	stacks := stacksBySize(t, record(t, debianPython, "testdata/pool.py"))
	if len(stacks[7201].Frames) == 0 || len(stacks) != 3 { // and the handles, of size 0
		t.Fatalf("got %d sizes", len(stacks))
	}
	for size, stack := range stacks {
		if got := origin.Of(stack).Pool; (got == "pyopencl") != (size >= 1<<20) {
			t.Errorf("size %d is in the pool %q", size, got)
		}
	}
}

func TestARecordingOfAStrippedProgramIsNamedLaterButNeverByRoot(t *testing.T) {
	testrig.ProbesOnly(t)
	dir := t.TempDir()
	program := compile(t, dir+"/brief", "-Wl,--build-id", "testdata/brief.c", compileVendor(t, dir))
	shell(t, dir, "objcopy --only-keep-debug brief elsewhere; strip brief")
	buildID := regexp.MustCompile(`Build ID: (\w+)`).FindStringSubmatch(testrig.Must(t, exec.Command("readelf", "-n", program)))[1]
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.URL.Path != "/buildid/"+buildID+"/debuginfo" {
			t.Errorf("the server was asked for %s", r.URL.Path)
		}
		http.ServeFile(w, r, dir+"/elsewhere")
	}))
	defer server.Close()
	path, cache := record(t, program), testrig.PublicDir(t)
	if err := errors.Join(os.Chmod(path, 0o644), os.Chown(cache, nobody, nobody)); err != nil {
		t.Fatal(err)
	}
	siteFor := func(user uint32) report.Site {
		cmd := testrig.Command(t, "report", path, "--format", "json")
		cmd.Dir, cmd.Env = "/", append(cmd.Environ(), "DEBUGINFOD_URLS="+server.URL, "DEBUGINFOD_CACHE_PATH="+cache)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
		return siteOf(t, testrig.Parse(t, testrig.Must(t, cmd)).Processes[0], 2001, 1)
	}
	if checkWhole(t, siteFor(0), "?", "hidden@hidden"); requests.Load() != 0 {
		t.Errorf("root made %d requests", requests.Load())
	}
	for range 2 {
		if checkWhole(t, siteFor(nobody), briefFrames...); requests.Load() != 1 {
			t.Errorf("%d requests were made, want one and then the cache", requests.Load())
		}
	}
}
