package reports

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestBeforeAndAfterAFix(t *testing.T) {
	dir := t.TempDir()
	stages := testrig.Compile(t, filepath.Join(dir, "stages"), "-O0", "testdata/stages.c", "-lOpenCL")
	in := func(args ...string) testrig.Result {
		cmd := testrig.Command(t, args...)
		cmd.Dir = dir
		return testrig.Finish(t, cmd)
	}
	if result := in("run", "--record", "fixed.gmt", "--fail-on", "leak", "-o", "fixed.html", "--", stages,
		"fix"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}
	if page := readFile(t, dir+"/fixed.html"); !strings.HasPrefix(page, "<!DOCTYPE html>") ||
		!strings.Contains(page, "--fail-on leak: pass") {
		t.Errorf("the page is:\n%.2000s", page)
	}

	result := in("run", "--record", "wasteful.gmt", "--base", "fixed.gmt", "--fail-on", "peak:+10%", "-o", "wasteful.json", "--",
		stages)
	document := testrig.Parse(t, readFile(t, dir+"/wasteful.json"))
	if result.Status != 10 || document.Verdict.Outcome != "fail" || !strings.Contains(result.Stderr, "stages.c:16") {
		t.Errorf("%+v with the verdict %+v", result, document.Verdict)
	}
	if lines := document.SinceBase.Lines; len(lines) != 1 || lines[0].Label != "stages.c:16" || lines[0].ChangeBytes != 80<<20 {
		t.Errorf("since the base: %+v", lines)
	}

	result = in("report", "fixed.gmt", "--base", "wasteful.gmt")
	if !regexp.MustCompile(`(?s)^The peak fell by 80.0 MiB.*-80.0 MiB +96.0 MiB +16.0 MiB +stages.c:16 +stages\[i\] =`).MatchString(result.Stdout) {
		t.Errorf("%+v", result)
	}
	var comparison report.Comparison
	result = in("report", "fixed.gmt", "--base", "wasteful.gmt", "--fail-on", "peak:+0%", "--format", "json")
	if err := json.Unmarshal([]byte(result.Stdout), &comparison); err != nil || result.Status != 0 ||
		comparison.Verdict.Outcome != "pass" {
		t.Errorf("%v: %+v", err, result)
	}

	whole := readFile(t, dir+"/fixed.gmt")
	if err := os.WriteFile(dir+"/short.gmt", []byte(whole[:len(whole)-1]), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]int{
		"wasteful.gmt --fail-on peak:143M": 10, "wasteful.gmt --fail-on peak:144M,leak": 0,
		"fixed.gmt --fail-on leak --warmup 1ms": 0,
		"short.gmt --fail-on leak":              11, "short.gmt --fail-on peak:1M": 10,
		"fixed.gmt --base short.gmt --fail-on peak:+10%": 11,
	} {
		if result := in(strings.Fields("report " + args)...); result.Status != want {
			t.Errorf("%s: not %d but %+v", args, want, result)
		}
	}
}

func TestTheCommandRunsAndIsReportedOnThoughItsRecordingFails(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.json")
	result := testrig.Finish(t, testrig.Command(t, "run", "--record", "/dev/full", "-o", path, "--", churn(t), "8"))
	if result.Status != 125 || !strings.Contains(result.Stderr, "no space left") {
		t.Errorf("status %d: %s", result.Status, result.Stderr)
	}
	assertChurned(t, testrig.Parse(t, readFile(t, path)), 8)
}

func TestARecordingOrANameNeedsNoCommand(t *testing.T) {
	if table := gpumemtop(t, fixture); !strings.Contains(table, "churn (exited)") {
		t.Errorf("the table is:\n%s", table)
	}
	assertChurned(t, reportOn(t, fixture, "-p", "churn"), fixtureRounds)
}
