package serve_test

import (
	"debug/buildinfo"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// It does not run in parallel, since other tests' servers would have to take the flood too.
func TestAFloodOfStacksCostsLittleAndHidesNoFailure(t *testing.T) {
	built, err := buildinfo.ReadFile(testrig.Binary(t))
	must(t, err)
	stacks, ceiling := 16000, uint64(256<<20)
	if slices.Contains(built.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		stacks, ceiling = 1000, 4<<30 // the detector takes ten times the memory and time
	}
	s, dir, uid := startServer(t, nil, "--history", "10s"), testrig.PublicDir(t), newUser()
	library := testrig.Compile(t, dir+"/libOpenCL.so.1", "-shared", "-fPIC", "-DRUNTIME", "testdata/many_stacks.c")
	program := testrig.Compile(t, dir+"/many_stacks", "testdata/many_stacks.c", library)
	var jobs []*holder
	for _, count := range []int{stacks, stacks, stacks, stacks, 0} {
		job := &holder{Process: testrig.Start(t, asUser(uid, exec.Command(program, strconv.Itoa(count))))}
		job.Await(t, "ready")
		awaitProbes(t, job.PID)
		jobs = append(jobs, job)
	}
	flood, culprit := jobs[:4], jobs[4]
	for _, group := range [][]*holder{flood, {culprit}} {
		for _, job := range group {
			fmt.Fprintln(job.Stdin)
		}
		for _, job := range group {
			job.Await(t, "done")
		}
	}
	culprit.Wait(t)

	var dumps []string
	testrig.Eventually(t, "the culprit's dump", func() bool {
		dumps, _ = filepath.Glob(s.dumps + "/*-pid" + culprit.pid() + ".gmt")
		return len(dumps) > 0
	})
	server, err := procfs.NewProc(s.PID)
	must(t, err)
	status, err := server.NewStatus()
	must(t, err)
	if t.Logf("the server's peak was %d MiB", status.VmHWM>>20); status.VmHWM > ceiling {
		t.Error("that is too much")
	}
	document := testrig.Parse(t, testrig.Must(t, testrig.Command(t, "report", dumps[0], "-p", culprit.pid(), "--format", "json")))
	failures := culprit.in(document).Failures
	inMain := func(f report.Frame) bool { return f.Function != nil && *f.Function == "main" }
	if len(failures) != 1 || !failures[0].OutOfMemory || !slices.ContainsFunc(failures[0].Stack, inMain) {
		t.Errorf("the dump has the failures %+v", failures)
	}
}
