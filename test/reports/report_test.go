package reports

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/compare"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// fixture was made by `gpumemtop record --redact -- churn 9000`, in format version 1.
// It is never made again: every later release must read it.
const (
	fixture       = "../../events/gmt/testdata/v1.gmt"
	fixtureRounds = 9000
)

func TestAnyUserReadsTheVersion1Fixture(t *testing.T) {
	data, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	cmd := testrig.Command(t, "report", "--format", "json", "-")
	cmd.Stdin, cmd.Dir, cmd.SysProcAttr = bytes.NewReader(data), "/",
		&syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	document := testrig.Parse(t, testrig.Must(t, cmd))
	assertChurned(t, document, fixtureRounds)
	if site := document.Processes[0].Sites[0]; site.Call != "clCreateBuffer" || *site.Origin.Function != "make" ||
		*site.Origin.Line != 10 {
		t.Errorf("%+v", site)
	}
}

func TestPartsOfARecording(t *testing.T) {
	peak := reportOn(t, fixture, "--at-peak")
	if p := peak.Processes[0]; p.Memory.OutstandingBytes != peakBytes || p.Sites[0].Usage.OutstandingBytes != 1<<20 || p.Exited ||
		!peak.AtPeak {
		t.Errorf("at the peak: %+v", p)
	}
	// The kept buffer is older than the peak, so the span from there leaves nothing.
	from := peak.Memory.PeakAt.Sub(peak.Started).String()
	if m := reportOn(t, fixture, "--from", from).Processes[0].Memory; m.OutstandingBytes != 0 || m.Allocations != fixtureRounds {
		t.Errorf("from %s: %+v", from, m)
	}
	if m := reportOn(t, fixture, "--to", (peak.Memory.PeakAt.Sub(peak.Started) - 1).String()).Memory; m.OutstandingBytes != keptBytes || m.Allocations != 1 {
		t.Errorf("up to %s: %+v", from, m)
	}
}

func TestBaseMatchesSitesOfDifferentRuns(t *testing.T) {
	var comparison report.Comparison
	text := gpumemtop(t, "report", recordChurn(t, 24), "--base", recordChurn(t, 8, "--redact"), "--format", "json")
	if err := json.Unmarshal([]byte(text), &comparison); err != nil {
		t.Fatal(err)
	}
	want := compare.Totals{AllocatedBytes: 2 * eightRoundBytes, Created: 16}
	if len(comparison.Sites) != 1 || comparison.Sites[0].Change != want || comparison.UnchangedSites != 2 {
		t.Errorf("only the site in the loop differs, not so in:\n%s", text)
	}
}

func TestHeapTraceGoesToItsLog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "heap.log")
	cmd := testrig.Command(t, "run", "--format", "heap-trace", "--buffer", "64M", "--", "env", churn(t), "8")
	cmd.Env = append(os.Environ(), "HEAP_TRACE_LOG="+log)
	testrig.Must(t, cmd)
	want := fmt.Sprintf(`^On CPU - Peak heap usage: [1-9]\d* B, Total allocated: [1-9]\d* B, Total deallocated: [1-9]\d* B\n`+
		`On GPU - Peak mem usage: %d B, Total allocated: %d B, Total deallocated: %d B\n$`, peakBytes, keptBytes+eightRoundBytes,
		eightRoundBytes)
	if got, err := os.ReadFile(log); err != nil || !regexp.MustCompile(want).Match(got) {
		t.Errorf("%v:\n%s", err, got)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	dir := t.TempDir()
	data, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)/2]++
	if err := os.WriteFile(dir+"/damaged", data, 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"report DIR/missing":                            "1 read DIR/missing: no such file",
		"report DIR":                                    "1 read DIR: is a directory",
		"report /dev/zero":                              "1 read /dev/zero: not a gpumemtop recording",
		"report DIR/damaged":                            "1 read DIR/damaged: the recording is damaged at byte",
		"report DIR/damaged -o DIR/./damaged":           "2 -o DIR/./damaged is the recording itself",
		"report GOOD --base DIR/damaged -o DIR/damaged": "2 -o DIR/damaged is the recording itself",
		"report GOOD --format xml":                      "2 --format: there is no format",
		"report GOOD --format pprof":                    "2 --format pprof is binary",
		"report GOOD --base GOOD --format html":         "2 --base writes text or json",
		"report GOOD --from 2s --to 1s":                 "2 --to 1s comes before --from 2s",
		"report GOOD --from 1h":                         "1 --from 1h0m0s lies beyond the end",
		"report GOOD --from soon":                       `2 invalid argument "soon"`,
		"report GOOD -p 1":                              "1 -p: no such process",
		"report GOOD -d 1s":                             "2 --duration is for tracing",
		"report GOOD -o /dev/full":                      "1 write /dev/full: no space left",
		"report --at-peak":                              "2 --at-peak needs a recording",
		"report -d 0":                                   "2 -d 0: give a time above 0",
		"record":                                        "2 name the recording with -o",
		"record -o DIR/r --heap":                        "2 --heap needs a command",
		"record -o DIR/r -d 1s -- true":                 "2 --duration cannot go with a command",
		"report --fail-on leak":                         "2 --fail-on needs a recording",
		"report GOOD -o DIR/r.gmt":                      "2 -o DIR/r.gmt would be a report",
		"report GOOD -p 0":                              `2 invalid argument "0"`,
		"rnu":                                           `2 unknown command "rnu": did you mean run?`,
		"sh job.sh":                                     `2 unknown command "sh": to trace that program, use: gpumemtop run -- sh job.sh`,
		"GOOD --deep":                                   "2 --deep is for tracing",
		"run true --fail-on leak":                       "125 --fail-on after true would go to that program",
		"run --record DIR/r -o DIR/./r -- true":         "125 --record needs a file of its own",
		"run --record DIR/damaged --base DIR/damaged -- true": "125 --record DIR/damaged would replace the base",
		"run --base DIR/missing -- true":                      "125 read DIR/missing: no such file",
		"record -o DIR/no/r -- true":                          "125 write DIR/no/r: no such file",
	} {
		expand := strings.NewReplacer("DIR", dir, "GOOD", fixture).Replace
		result := testrig.Finish(t, testrig.Command(t, strings.Fields(expand(args))...))
		got := fmt.Sprint(result.Status, " ", strings.TrimPrefix(result.Stderr, "gpumemtop: "))
		if !strings.HasPrefix(got, expand(want)) || strings.Count(got, "\n") != 1 {
			t.Errorf("%s: %s", args, got)
		}
	}
}
