// Package expect checks the JSON reports of end-to-end tests.
package expect

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// Equal fails the test unless two values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// Success traces a command that must succeed. It returns the report and the output.
func Success(t testing.TB, env []string, command ...string) (*report.Document, string) {
	t.Helper()
	document, result := testrig.Traced(t, env, append([]string{"--"}, command...)...)
	if result.Status != 0 {
		t.Fatalf("%v: status %d\n%s%s", command, result.Status, result.Stdout, result.Stderr)
	}
	return document, result.Stdout
}

// Sole returns a report's only process, which must have just these kinds of gap.
func Sole(t testing.TB, document *report.Document, gaps ...string) report.Process {
	t.Helper()
	if len(document.Processes) != 1 || document.Processes[0].Memory == nil {
		t.Fatalf("want one traced process, got %+v", document.Processes)
	}
	process := document.Processes[0]
	var kinds []string
	for _, gap := range process.Gaps {
		kinds = append(kinds, gap.Kind)
	}
	if !slices.Equal(kinds, gaps) {
		t.Errorf("gaps: got %+v, want %v", process.Gaps, gaps)
	}
	return process
}

// Finding fails the test unless a finding of the kind has all the words.
func Finding(t testing.TB, process report.Process, kind string, words ...string) {
	t.Helper()
	if !slices.ContainsFunc(process.Findings, func(f report.Finding) bool {
		return f.Kind == kind && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(f.Summary, word) })
	}) {
		t.Errorf("no %s finding with %q among %+v", kind, words, process.Findings)
	}
}

// GuiltyLine returns "file:line" of the comment "guilty of WHAT" in a source file.
func GuiltyLine(t testing.TB, source, what string) string {
	t.Helper()
	text, err := os.ReadFile(source)
	before, _, found := strings.Cut(string(text), "guilty of "+what)
	if err != nil || !found {
		t.Fatalf("%s has no line guilty of %s (%v)", source, what, err)
	}
	return fmt.Sprintf("%s:%d", filepath.Base(source), strings.Count(before, "\n")+1)
}

// Failures describes each failure as "CALL ERROR SIZE", with "oom" added where it
// was for lack of memory, in sorted order.
func Failures(process report.Process) []string {
	var lines []string
	for _, failure := range process.Failures {
		line := fmt.Sprintf("%s %s %d", failure.Call, *failure.Error, failure.SizeBytes)
		if failure.OutOfMemory {
			line += " oom"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// Outstanding picks that figure from a breakdown.
func Outstanding(breakdown map[string]report.Usage) map[string]uint64 {
	bytes := map[string]uint64{}
	for key, usage := range breakdown {
		bytes[key] = usage.OutstandingBytes
	}
	return bytes
}

// Devices describes each device as "ID NAME BYTES", in sorted order, if its name
// starts with prefix. A machine's real devices are listed beside those of a test.
func Devices(document *report.Document, prefix string) []string {
	var lines []string
	for _, device := range document.Devices {
		if device.Name != nil && strings.HasPrefix(*device.Name, prefix) && device.TotalBytes != nil {
			lines = append(lines, fmt.Sprintf("%s %s %d", device.ID, *device.Name, *device.TotalBytes))
		}
	}
	slices.Sort(lines)
	return lines
}
