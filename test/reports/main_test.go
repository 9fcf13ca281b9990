// Package reports tests `record` and `report` with the real probes on PoCL.
package reports

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestMain(m *testing.M) { testrig.Main(m) }

// What testdata/churn.c keeps, and what eight of its rounds allocate.
const (
	keptBytes       = 4096
	peakBytes       = keptBytes + 1<<20
	eightRoundBytes = 1<<21 - 1<<13
)

func churn(t *testing.T) string {
	path := filepath.Join(testrig.SharedDir(t), "churn")
	if _, err := os.Stat(path); err != nil {
		testrig.Compile(t, path, "testdata/churn.c", "-lOpenCL")
	}
	return path
}

func gpumemtop(t *testing.T, args ...string) string {
	t.Helper()
	return testrig.Must(t, testrig.Command(t, args...))
}

func reportOn(t *testing.T, args ...string) *report.Document {
	t.Helper()
	return testrig.Parse(t, gpumemtop(t, append([]string{"report", "--format", "json"}, args...)...))
}

func recordChurn(t *testing.T, rounds int, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "churn.gmt")
	gpumemtop(t, append(append([]string{"record", "-o", path}, flags...), "--", churn(t), strconv.Itoa(rounds), "secret-argument")...)
	return path
}

// waitingChurn has loaded OpenCL, and makes its first call once it has read a line.
func waitingChurn(t *testing.T, rounds int) (process *testrig.Process, pid string) {
	process = testrig.Start(t, exec.Command(churn(t), strconv.Itoa(rounds), "wait"))
	process.Await(t, "loaded")
	return process, strconv.Itoa(process.PID)
}

func say(t *testing.T, process *testrig.Process, line string) {
	t.Helper()
	if _, err := process.Stdin.Write([]byte(line + "\n")); err != nil {
		t.Fatal(err)
	}
}

// assertChurned checks the figures of a run whose rounds are a multiple of eight.
func assertChurned(t *testing.T, document *report.Document, rounds uint64) {
	t.Helper()
	if len(document.Processes) != 1 || document.Processes[0].Memory == nil {
		t.Fatalf("not one traced process: %+v", document.Processes)
	}
	got := *document.Processes[0].Memory
	want := report.Usage{
		OutstandingBytes: keptBytes, PeakBytes: peakBytes, PeakAt: got.PeakAt, Allocations: 1 + rounds, Frees: rounds,
		AllocatedBytes: keptBytes + rounds/8*eightRoundBytes, FreedBytes: rounds / 8 * eightRoundBytes,
	}
	if got != want {
		t.Errorf("got %+v, want %+v; gaps %v", got, want, document.Processes[0].Gaps)
	}
}
