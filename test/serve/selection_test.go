package serve_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/host/procs"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// The launcher and its shells make no GPU call. Each holder takes one order from a pipe.
const launcher = `sh -c '"$0" <"$1/0"; true' "$0" "$1" &
sh -c 'sh -c "$0 <$1/1; true"; true' "$0" "$1"
wait; echo finished; read end`

func heldByPID(document *report.Document) map[int]uint64 {
	held := map[int]uint64{}
	for i := range document.Processes {
		if p := &document.Processes[i]; p.Memory != nil {
			held[p.PID] = p.Memory.PeakBytes
		}
	}
	return held
}

func TestEveryWayToSelectFindsTheSameFamily(t *testing.T) {
	t.Parallel()
	s, dir := startServer(t, nil), t.TempDir()
	stranger := startHolder(t, s)
	stranger.do(t, "+777")
	must(t, errors.Join(syscall.Mkfifo(dir+"/0", 0o600), syscall.Mkfifo(dir+"/1", 0o600)))
	family := testrig.Start(t, exec.Command("sh", "-c", launcher, stranger.program, dir))
	var orders [2]*os.File
	for i := range orders {
		var err error
		orders[i], err = os.OpenFile(fmt.Sprint(dir, "/", i), os.O_WRONLY, 0)
		must(t, err)
	}
	family.Await(t, "ready\nready")
	for _, member := range procs.Descendants(family.PID) {
		if name, _ := procs.Title(member); name == "holder" {
			awaitProbes(t, member)
		}
	}
	pid := strconv.Itoa(family.PID)
	watchers := []*testrig.Process{
		testrig.Start(t, testrig.Command(t, "record", "-p", pid, "-o", dir+"/live.gmt")),
		testrig.Start(t, s.viewer(t, "record", "-p", pid, "-o", dir+"/connected.gmt")),
		testrig.Start(t, s.viewer(t, "record", "-o", dir+"/all.gmt")),
	}
	for _, watcher := range watchers {
		watcher.Await(t, "gpumemtop: tracing")
	}
	for i, pipe := range orders {
		fmt.Fprintf(pipe, "+%d\n", 1111*(i+1))
		must(t, pipe.Close())
	}
	family.Await(t, "finished")
	stranger.do(t, "+1")
	for _, watcher := range watchers {
		watcher.Signal(syscall.SIGINT)
		watcher.Wait(t)
	}
	testrig.Must(t, s.viewer(t, "record", "-d", "1ms", "-o", dir+"/state.gmt"))
	testrig.Must(t, testrig.Command(t, "redact", dir+"/all.gmt", "-p", pid, "-o", dir+"/redacted.gmt"))

	want := heldByPID(reportOn(t, dir+"/live.gmt"))
	if sizes := slices.Sorted(maps.Values(want)); !slices.Equal(sizes, []uint64{1111, 2222}) {
		t.Fatalf("live, -p finds %v", want)
	}
	for way, document := range map[string]*report.Document{
		"a viewer":            s.report(t, "-p", pid),
		"a viewer's file":     reportOn(t, dir+"/connected.gmt"),
		"a recording":         reportOn(t, dir+"/all.gmt", "-p", pid),
		"a checkpoint":        reportOn(t, dir+"/state.gmt", "-p", pid),
		"a recording of them": reportOn(t, dir+"/live.gmt", "-p", pid),
		"a redacted copy":     reportOn(t, dir+"/redacted.gmt"),
	} {
		if got := heldByPID(document); !maps.Equal(got, want) || document.Memory.AllocatedBytes != 3333 {
			t.Errorf("%s: got %v, %d in all; want %v", way, got, document.Memory.AllocatedBytes, want)
		}
	}
	for way, cmd := range map[string]*exec.Cmd{
		"the table": testrig.Command(t, "--socket", s.socket, "-p", pid),
		"the text":  testrig.Command(t, "report", dir+"/all.gmt", "-p", pid, "-v"),
	} {
		text := testrig.Must(t, cmd)
		for member := range want {
			if !strings.Contains(text, strconv.Itoa(member)) || regexp.MustCompile(`\b`+stranger.pid()+`\b`).MatchString(text) {
				t.Errorf("%s lacks %d, or has the stranger:\n%s", way, member, text)
			}
		}
	}
	replayed, _ := testrig.Traced(t, nil, "--", testrig.Binary(t), "replay", dir+"/all.gmt", "-p", pid)
	if replayed.Memory.AllocatedBytes != 3333 {
		t.Errorf("a replay allocates %d bytes", replayed.Memory.AllocatedBytes)
	}
}
