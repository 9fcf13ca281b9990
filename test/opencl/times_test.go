package opencl_test

import (
	"regexp"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

var phaseRow = regexp.MustCompile(`(?m)^([a-z ]+?) +(\d+)(?: +\d+\.\d{3}){4} +[+-][\d.]+ \w+ +\d+$`)

// timed runs a command with --time-report, and returns its output and how often it went through each phase.
func timed(t *testing.T, args ...string) (stdout string, times map[string]string) {
	t.Helper()
	result := testrig.Finish(t, withPoCL(testrig.Command(t, append(args, "--time-report")...)))
	if result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	times = map[string]string{}
	for _, row := range phaseRow.FindAllStringSubmatch(result.Stderr, -1) {
		times[row[1]] = row[2]
	}
	return result.Stdout, times
}

func TestAWorkloadsTimeReportCountsItsRounds(t *testing.T) {
	_, times := timed(t, "workload", "steady", "--rounds", "7", "--pace", "1ms")
	expect.Equal(t, "opens, rounds, totals", []string{times["open context"], times["round"], times["total"]}, []string{"1", "7", "1"})
}

func TestATimeReportLeavesTheReportAsItIs(t *testing.T) {
	const path = "testdata/pytorch-h100.gmt"
	stdout, times := timed(t, "report", path)
	expect.Equal(t, "phases", times, map[string]string{"read": "1", "write": "1", "total": "1"})
	expect.Equal(t, "the report", stdout, testrig.Must(t, testrig.Command(t, "report", path)))
}
