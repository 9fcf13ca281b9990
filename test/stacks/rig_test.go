// Package stacks_test checks the stacks of real programs, traced by the real probes.
package stacks_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

// markers gives the "file:line" of each "@name" comment in the test programs.
var markers = sync.OnceValue(func() map[string]string {
	found := map[string]string{}
	marker := regexp.MustCompile(`(?://|#) @(\w+)$`)
	sources, _ := filepath.Glob("testdata/*.*")
	nested, _ := filepath.Glob("testdata/*/*.*")
	for _, source := range append(sources, nested...) {
		text, _ := os.ReadFile(source)
		for i, line := range strings.Split(string(text), "\n") {
			if match := marker.FindStringSubmatch(line); match != nil {
				found[match[1]] = fmt.Sprintf("%s:%d", filepath.Base(source), i+1)
			}
		}
	}
	return found
})

func value[T any](pointer *T) (v T) {
	if pointer != nil {
		return *pointer
	}
	return v
}

// describe writes each frame as "function file:line", with "?" for no function, and ends it with ";".
func describe(frames []report.Frame) string {
	var text strings.Builder
	for _, frame := range frames {
		text.WriteString(";" + value(frame.Function))
		if frame.Function == nil {
			text.WriteString("?")
		}
		if frame.File != nil {
			fmt.Fprintf(&text, " %s:%d", filepath.Base(*frame.File), value(frame.Line))
		}
	}
	return text.String() + ";"
}

// checkFrames matches the innermost frames. "f@name" is f at a marker, "f" is f with no
// line, and "..." is any frames at all.
func checkFrames(t *testing.T, site report.Site, frames ...string) {
	t.Helper()
	pattern := "^;"
	for _, frame := range frames {
		function, marker, marked := strings.Cut(frame, "@")
		switch {
		case frame == "...":
			pattern += "([^;]*;)*"
		case marked:
			pattern += regexp.QuoteMeta(function+" "+markers()[marker]) + ";"
		default:
			pattern += regexp.QuoteMeta(function) + ";"
		}
	}
	if got := describe(site.Stack); !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("the stack is %s (%s)\nwant %s", got, value(site.StackNote), pattern)
	}
}

// checkWhole is checkFrames for a stack that must not be cut short.
func checkWhole(t *testing.T, site report.Site, frames ...string) {
	t.Helper()
	checkFrames(t, site, frames...)
	if site.Truncated {
		t.Errorf("%s is truncated: %s", describe(site.Stack), value(site.StackNote))
	}
}

// siteOf returns the one site that made all count buffers of a size.
func siteOf(t *testing.T, process report.Process, size, count uint64) report.Site {
	t.Helper()
	var others []string
	for _, site := range process.Sites {
		if site.Usage.Allocations == count && site.Usage.AllocatedBytes == size*count {
			return site
		}
		others = append(others, fmt.Sprintf("%d in %d B: %.400s %s", site.Usage.Allocations, site.Usage.AllocatedBytes,
			describe(site.Stack), value(site.StackNote)))
	}
	t.Fatalf("no site made %d buffers of %d bytes; there are:\n%s", count, size, strings.Join(others, "\n"))
	return report.Site{}
}

func findProcess(t *testing.T, document *report.Document, wanted func(report.Process) bool) report.Process {
	t.Helper()
	i := slices.IndexFunc(document.Processes, func(p report.Process) bool { return p.Calls > 0 && wanted(p) })
	if i < 0 {
		t.Fatalf("the process is not among the %d reported", len(document.Processes))
	}
	return document.Processes[i]
}

// trace runs a command to its end, and returns its process and its output.
func trace(t *testing.T, command ...string) (report.Process, string) {
	t.Helper()
	document, result := testrig.Traced(t, nil, append([]string{"--"}, command...)...)
	if result.Status != 0 {
		t.Fatalf("status %d\n%s", result.Status, result.Stderr)
	}
	return findProcess(t, document, func(report.Process) bool { return true }), result.Stdout
}

func compile(t *testing.T, output string, args ...string) string {
	t.Helper()
	return testrig.Compile(t, output,
		slices.Concat([]string{"-fomit-frame-pointer", "-Wno-parentheses"}, args, []string{"-lOpenCL"})...)
}

func compileVendor(t *testing.T, dir string, flags ...string) string {
	t.Helper()
	return compile(t, dir+"/libvendor.so", append(flags, "-shared", "-fPIC", "-fno-toplevel-reorder", "testdata/vendor.c")...)
}

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	testrig.Must(t, cmd)
}
