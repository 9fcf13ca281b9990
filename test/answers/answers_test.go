// Package answers_test checks that real programs, faulty and healthy, get the right first finding and verdict.
package answers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

const python = "/usr/bin/python3"

var environment = []string{"OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd", "PYTHONDONTWRITEBYTECODE=1"}

// answer is what a habit must give under --fail-on growth.
type answer struct {
	habit, kind string
	status      int
	// says is in the first finding, and so are the lines that are guilty of these things, in this order.
	says   string
	guilty []string
}

func expectAnswers(t *testing.T, source string, command []string, answers ...answer) {
	for _, want := range answers {
		t.Run(want.habit, func(t *testing.T) {
			t.Parallel()
			arguments := append(append([]string{"--fail-on", "growth", "--"}, command...), want.habit)
			document, result := testrig.Traced(t, environment, arguments...)
			if len(document.Findings) == 0 || document.Findings[0].Kind != want.kind || result.Status != want.status {
				t.Fatalf("want %s first and status %d, got %d and %+v\n%s", want.kind, want.status, result.Status,
					document.Findings, result.Stderr)
			}
			summary := document.Findings[0].Summary
			inOrder, rest := strings.Contains(summary, want.says), summary
			for _, what := range want.guilty {
				var found bool
				_, rest, found = strings.Cut(rest, expect.GuiltyLine(t, source, what)+")")
				inOrder = inOrder && found
			}
			if !inOrder {
				t.Errorf("want %q and the lines guilty of %q in: %s", want.says, want.guilty, summary)
			}
		})
	}
}

func TestPythonPrograms(t *testing.T) {
	expectAnswers(t, "testdata/habits.py", []string{python, "testdata/habits.py"},
		answer{"keep_then_save", "growth", 10, "20 made, none freed, 40.0 MiB held", []string{"keeping"}},
		answer{"keep_until_return", "growth", 10, "20 made, none freed", []string{"collecting"}},
		answer{"load_and_release", "peak", 0, "when the program freed it", []string{"loading"}},
		answer{"hold_layers", "peak", 0, "34.0 MiB: 24.0 MiB from", []string{"stacking", "weighing"}},
		answer{"make_cycles", "collected_late", 0, "of 1.0 MiB each", []string{"cycling"}},
		answer{"flush_batches", "peak", 0, "100.0 MiB", []string{"batching"}},
		answer{"start_workers", "peak", 0, "in 3 processes", []string{"copying"}},
	)
}

func TestCppPrograms(t *testing.T) {
	program := testrig.Compile(t, filepath.Join(t.TempDir(), "habits"), "testdata/habits.cc", "-lOpenCL")
	expectAnswers(t, "testdata/habits.cc", []string{program},
		answer{"static_cache", "growth", 10, "20.0 MiB held to the end", []string{"taking"}},
		answer{"own_vector", "peak", 0, "when the program freed it", []string{"taking"}},
		answer{"outgrow", "ratchet", 0, "10.0 MiB where 4.0 MiB would do", []string{"taking"}},
		answer{"share_allocator", "held_at_exit", 0, "6.0 MiB", []string{"the mesh"}},
		answer{"leak_in_epochs", "growth", 10, "50 made", []string{"taking"}},
	)
}

func run(t *testing.T, arguments ...string) testrig.Result {
	t.Helper()
	cmd := testrig.Command(t, append([]string{"run"}, arguments...)...)
	cmd.Env = append(os.Environ(), environment...)
	return testrig.Finish(t, cmd)
}

func expectWords(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func TestAPoolThatCannotBeSeenIntoIsNamed(t *testing.T) {
	t.Parallel()
	report := run(t, "--", python, "testdata/habits.py", "keep_from_a_pool").Stderr
	expectWords(t, report, "pyopencl's pool", "cannot be seen into", "pool.allocate(MIB)", "without the pool")
	if strings.Contains(report, "Something keeps") || strings.Count(report, "\n") > 25 {
		t.Errorf("the wrong line is blamed, or the report is too long:\n%s", report)
	}
}

func TestAFailedGateNamesTheTests(t *testing.T) {
	t.Parallel()
	result := run(t, "-o", os.DevNull, "--fail-on", "held:10M,peak:100M", "--", python, "-m", "pytest", "-q", "-p",
		"no:cacheprovider", "testdata/test_suite.py")
	expect.Equal(t, "status", result.Status, 10)
	held, peak, _ := strings.Cut(result.Stderr, "peak:100M failed")
	expectWords(t, held, "held 12.0 MiB when its work ended", "test_suite.py::test_caches")
	expectWords(t, peak, "peaked at 112.0 MiB", "100.0 MiB from", "test_suite.py::TestLarge::test_pair")
}
