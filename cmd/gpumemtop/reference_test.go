package main

import (
	"flag"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/reference"
	"github.com/gpumemtop/gpumemtop/internal/serve"
	"github.com/gpumemtop/gpumemtop/internal/views/metrics"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

var updateReference = flag.Bool("update-reference", false, "rewrite the manual of commands, and api.txt")

const (
	sourceTree    = "../../"
	listingHeader = "# The names that users rely on, from `make reference`. One may leave only with an upgrade step in CHANGELOG.md.\n"
)

func readOrUpdate(t *testing.T, name, updated string) string {
	t.Helper()
	if *updateReference {
		if err := os.WriteFile(sourceTree+name, []byte(updated), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return readSource(t, name)
}

func readSource(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(sourceTree + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestReferenceManualIsCurrent(t *testing.T) {
	for name, want := range map[string]string{"docs/commands.md": reference.Markdown(root), "docs/gpumemtop.1": reference.Man(root)} {
		if readOrUpdate(t, name, want) != want {
			t.Errorf("%s differs from the commands' help: run `make reference`", name)
		}
	}
}

// promised leaves out Go, where the promise is that aggregate's Example builds and runs.
func promised() []string {
	lines := slices.Concat(reference.CommandLine(root), reference.ExitStatuses(),
		reference.JSONFields("report", reflect.TypeFor[report.Document]()),
		reference.JSONFields("comparison", reflect.TypeFor[report.Comparison]()))
	for name := range strings.SplitSeq(report.FormatNames(), ", ") {
		lines = append(lines, "format "+name)
	}
	for _, family := range metrics.Families {
		lines = append(lines, "metric "+family.Name)
		for _, label := range family.Labels {
			lines = append(lines, "metric "+family.Name+" label "+label)
		}
	}
	for pattern := range serve.Routes {
		lines = append(lines, "route "+pattern)
	}
	return lines
}

func TestReferenceListsWhatUsersRelyOn(t *testing.T) {
	var listed []string
	for line := range strings.Lines(readSource(t, "api.txt")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			listed = append(listed, line)
		}
	}
	current, changelog := promised(), readSource(t, "CHANGELOG.md")
	removed, added := reference.Compare(listed, current)
	for _, line := range removed {
		if !reference.HasUpgradeStep(changelog, line) {
			t.Errorf("gone, with no step under \"Upgrading\" in CHANGELOG.md: %s", line)
		}
	}
	switch {
	case t.Failed():
	case *updateReference:
		readOrUpdate(t, "api.txt", listingHeader+strings.Join(slices.Compact(slices.Sorted(slices.Values(current))), "\n")+"\n")
	case len(removed)+len(added) > 0:
		t.Errorf("api.txt is out of date; run `make reference`. New: %q. Gone: %q", added, removed)
	}
}
