package opencl_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestTheGateSetsTheStatus(t *testing.T) {
	folder := t.TempDir()
	for name, rule := range map[string]string{"guilty": "function:*workload.leak", "innocent": "function:*workload.steady"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(rule+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	// Each round of leak keeps 256 KiB beside a scratch buffer of 2 MiB.
	const leak, eventLeak = "leak --rounds 4 --pace 1ms", "event-leak --rounds 2 --pace 1ms"
	for _, c := range []struct {
		flags, workload string
		status          int
		reason          string
	}{
		{"--fail-on peak:3M", leak, 0, "peak:3M passed"},
		{"--fail-on peak:3071K", leak, 10, "(3145728 bytes), above the limit of 3.0 MiB (3144704 bytes)"},
		{"--fail-on leak --warmup 1us", leak, 10, "held 1.0 MiB in 4 cl_mem at exit"},
		{"--fail-on leak --warmup 1h", leak, 11, "the run ended within the warm-up of 1h"},
		{"--fail-on leak --suppressions innocent", leak, 10, "held 1.0 MiB in 4 cl_mem at exit"},
		{"--fail-on leak --suppressions innocent --suppressions guilty", leak, 0, "leak passed (suppressed sites: 1)"},
		{"--fail-on leak,leak:cl_mem", eventLeak, 0, "leak,leak:cl_mem passed"},
		{"--fail-on leak:cl_event", eventLeak, 10, "held 20 cl_event at exit, from workload.copyThrough"},
		{"--fail-on growth", "leak --rounds 40 --pace 15ms", 10, "grew steadily"},
		{"--fail-on growth", "steady --rounds 40 --pace 5ms", 0, "growth passed"},
		{"--fail-on leak", "--help", 11, "no GPU call was seen"},
	} {
		t.Run(c.flags+" on "+c.workload, func(t *testing.T) {
			cmd := withPoCL(testrig.Command(t, strings.Fields("run -o report.txt "+c.flags)...))
			cmd.Args = append(append(cmd.Args, "--", testrig.Binary(t), "workload"), strings.Fields(c.workload)...)
			cmd.Dir = folder
			if result := testrig.Finish(t, cmd); result.Status != c.status || !strings.Contains(result.Stderr, c.reason) {
				t.Errorf("want status %d and %q, got %d and:\n%s", c.status, c.reason, result.Status, result.Stderr)
			}
		})
	}
}
