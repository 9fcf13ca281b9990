// Package agent tests `run` on both sources: that it leaves programs as they were, follows
// them, and says what it cannot see.
package agent

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

const nobody = "65534"

func agentOnly(t *testing.T) {
	t.Helper()
	if !testrig.ThroughAgent() {
		t.Skip("has nothing to do with the probes")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var building sync.Mutex

func built(t *testing.T, name string, args ...string) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	path := filepath.Join(testrig.SharedDir(t), name)
	if _, err := os.Stat(path); err != nil {
		testrig.Compile(t, path, args...)
	}
	return path
}

func library(t *testing.T, name string, args ...string) string {
	t.Helper()
	return built(t, name, append([]string{"-shared", "-fPIC"}, args...)...)
}

// Real runtimes bind their own functions to themselves too. Unoptimised, each begins with a push,
// where a probe is cheap.
func double(t *testing.T) string {
	return library(t, "libcuda.so.1", "testdata/double.c", "-Wl,-Bsymbolic", "-O0")
}

func plugin(t *testing.T) string { return library(t, "plugin.so", "testdata/plugin.c", double(t)) }

func linked(t *testing.T) string { return built(t, "linked", "testdata/linked.c", double(t)) }

func loading(t *testing.T) string { return built(t, "loading", "testdata/loading.c") }

func traced(t *testing.T, command ...string) (*report.Document, testrig.Result) {
	t.Helper()
	return testrig.Traced(t, nil, append([]string{"--"}, command...)...)
}

// unharmed runs a command without and with `run`, and requires the same success and output.
func unharmed(t *testing.T, command ...string) *report.Document {
	t.Helper()
	testrig.NeedRoot(t)
	plain := testrig.Finish(t, exec.Command(command[0], command[1:]...))
	document, result := traced(t, command...)
	if plain.Status != 0 || result != plain {
		t.Fatalf("%q without run: %+v\nwith run: %+v", command, plain, result)
	}
	return document
}

// startRun returns a function that waits for the end, and reads the report.
func startRun(t *testing.T, adjust func(*exec.Cmd), args ...string) (*testrig.Process, func() (*report.Document, testrig.Result)) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.json")
	cmd := testrig.Command(t, append([]string{"run", "--format", "json", "-o", path}, args...)...)
	if adjust != nil {
		adjust(cmd)
	}
	run := testrig.Start(t, cmd)
	return run, func() (*report.Document, testrig.Result) {
		t.Helper()
		result := run.Wait(t)
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatalf("there is no report: %+v", result)
		}
		return testrig.Parse(t, string(text)), result
	}
}

// wantKept requires exact figures, in which the processes that allocate have kept these bytes.
func wantKept(t *testing.T, document *report.Document, want ...uint64) {
	t.Helper()
	var kept []uint64
	for _, p := range document.Processes {
		if !p.Complete {
			t.Errorf("%v is incomplete: %+v", p.Command, p.Gaps)
		}
		if p.Memory != nil && p.Memory.AllocatedBytes > 0 {
			kept = append(kept, p.Memory.AllocatedBytes-p.Memory.FreedBytes)
		}
	}
	if slices.Sort(kept); !slices.Equal(kept, want) || !document.Complete {
		t.Errorf("the processes kept %v, want %v; gaps %+v", kept, want, document.Gaps)
	}
}

func wantCaller(t *testing.T, document *report.Document, function string) {
	t.Helper()
	for _, p := range document.Processes {
		for _, site := range p.Sites {
			if slices.ContainsFunc(site.Stack, func(f report.Frame) bool { return f.Function != nil && *f.Function == function }) {
				return
			}
		}
	}
	text, _ := json.Marshal(document.Processes)
	t.Errorf("no stack has %s: %s", function, text)
}

func wantGap(t *testing.T, document *report.Document, kind, words string) {
	t.Helper()
	gaps := document.Gaps
	for _, p := range document.Processes {
		gaps = append(gaps, p.Gaps...)
	}
	fits := func(gap report.Gap) bool { return gap.Kind == kind && strings.Contains(gap.Detail, words) }
	if document.Complete || !slices.ContainsFunc(gaps, fits) {
		t.Errorf("complete is %t with gaps %+v, want %s about %q", document.Complete, gaps, kind, words)
	}
}
