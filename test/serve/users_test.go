package serve_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

// everyByte undoes the compression of a recording, checkpoints and all.
func everyByte(t *testing.T, data string) string {
	t.Helper()
	reader, err := recording.NewReader(strings.NewReader(data))
	must(t, err)
	var all strings.Builder
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return data + all.String()
		}
		must(t, err)
		for _, e := range batch {
			if checkpoint, ok := e.Detail.(*events.Checkpoint); ok {
				all.Write(checkpoint.State)
			} else {
				must(t, json.NewEncoder(&all).Encode(e))
			}
		}
	}
}

// secretsIn counts the holder's arguments, folder, source file and source text.
func (h *holder) secretsIn(text string) int {
	return strings.Count(text, markOf(h.uid)) + strings.Count(text, filepath.Dir(h.program))
}

func saved(t *testing.T, data string) string {
	path := filepath.Join(t.TempDir(), "saved.gmt")
	must(t, os.WriteFile(path, []byte(data), 0o600))
	return path
}

func TestEachUserGetsTheirOwnAndNothingPrivateOfOthers(t *testing.T) {
	t.Parallel()
	s := startServer(t, nil, "--users", "--history", "10s")
	ana, bob := startHolder(t, s), startHolder(t, s)
	as := func(h *holder, args ...string) *exec.Cmd {
		return asUser(h.uid, testrig.Command(t, append(args, "--socket", s.socket)...))
	}
	ana.do(t, "+1000")
	bob.do(t, "+777", "!")

	// These have what came so far in a checkpoint, and the rest as events. No client filters the first.
	viewer, ofRoot := testrig.Start(t, as(ana, "record", "-o", "-")), testrig.Start(t, s.viewer(t, "record", "-o", "-", "-p", ana.pid()))
	viewer.Await(t, "gpumemtop: tracing")
	ofRoot.Await(t, "gpumemtop: tracing")
	bob.do(t, "f", "o", "t")
	ana.do(t, "+200", "o")
	dumpOf := func(h *holder) (name string) {
		testrig.Eventually(t, "a dump", func() bool {
			words := strings.Fields(testrig.Must(t, as(h, "dumps")))
			if len(words) > 0 {
				name = words[len(words)-1]
			}
			return strings.HasSuffix(name, "-pid"+h.pid()+".gmt")
		})
		return name
	}
	bobsDump, _ := dumpOf(bob), dumpOf(ana)
	testrig.Eventually(t, "the new title", func() bool { return bob.in(s.report(t)).Name == "worker-3" })
	viewer.Signal(syscall.SIGINT)
	ofRoot.Signal(syscall.SIGINT)

	for what, data := range map[string]string{
		"the stream": viewer.Wait(t).Stdout, "the dump": testrig.Must(t, as(ana, "dumps", "-o", "-")), "root's -p": ofRoot.Wait(t).Stdout,
	} {
		if text := everyByte(t, data); bob.secretsIn(text) > 0 || ana.secretsIn(text) == 0 {
			t.Errorf("%s has %d of the other's secrets, and %d of the user's own", what, bob.secretsIn(text), ana.secretsIn(text))
		}
		document := reportOn(t, saved(t, data))
		if ana.expect(t, document, 1200, 1200); len(ana.in(document).Failures) != 1 || bob.in(document) != nil {
			t.Errorf("%s has %+v", what, document.Processes)
		}
	}
	whole := testrig.Must(t, testrig.Command(t, "dumps", "--socket", s.socket, bobsDump, "-o", "-"))
	if bob.secretsIn(everyByte(t, whole)) == 0 {
		t.Error("the search finds nothing even in root's copy")
	}
	redacted := everyByte(t, testrig.Must(t, testrig.Command(t, "redact", saved(t, whole), "-o", "-")))
	if strings.Contains(redacted, filepath.Dir(bob.program)) || strings.Contains(redacted, "--token") ||
		!strings.Contains(redacted, "main") {
		t.Error("the redacted dump has a folder or an argument, or no function")
	}

	if list := testrig.Must(t, as(ana, "dumps")); strings.Contains(list, bobsDump) {
		t.Errorf("the list is\n%s", list)
	}
	refused(t, as(ana, "dumps", bobsDump, "-o", "-"), 1, "no dump")
	if table := testrig.Must(
		t,
		as(ana),
	); !strings.Contains(table, "worker-3") || !strings.Contains(table, ana.pid()) ||
		bob.secretsIn(table) > 0 {
		t.Errorf("the table is\n%s", table)
	}
}

func TestWithoutRootOrServerTheScreenShowsTheDriversView(t *testing.T) {
	t.Parallel()
	driver := testrig.PublicDir(t)
	testrig.Compile(t, driver+"/libnvidia-ml.so.1", "-shared", "-fPIC", testrig.Root()+"/internal/host/drivers/testdata/nvml.c")
	held := &holder{Process: testrig.Start(t, exec.Command("cat"))}
	cmd := asUser(newUser(), testrig.Command(t))
	cmd.Env = []string{"LD_LIBRARY_PATH=" + driver, "NVML_DOUBLE_PID=" + held.pid()}
	result := testrig.Finish(t, cmd)
	for _, want := range []string{"Double H100", held.pid(), "cat", "sudo"} {
		if result.Status != 0 || !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Fatalf("no %q in %+v", want, result)
		}
	}
}
