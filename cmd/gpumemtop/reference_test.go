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

var updateReference = flag.Bool("update-reference", false, "rewrite the manual of commands, and add to api.txt")

const (
	sourceTree    = "../../"
	listingHeader = "# All that gpumemtop exports. `make reference` adds lines; none may ever be removed.\n"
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

func exported(t *testing.T) []string {
	lines, err := reference.GoAPI(os.DirFS(sourceTree))
	if err != nil {
		t.Fatal(err)
	}
	lines = slices.Concat(lines, reference.CommandLine(root),
		reference.JSONFields("report", reflect.TypeFor[report.Document]()),
		reference.JSONFields("comparison", reflect.TypeFor[report.Comparison]()))
	for name := range strings.SplitSeq(report.FormatNames(), ", ") {
		lines = append(lines, "format "+name)
	}
	for _, family := range metrics.Families {
		lines = append(lines, "metric "+family.Name+"{"+strings.Join(family.Labels, ",")+"}")
	}
	for pattern := range serve.Routes {
		lines = append(lines, "route "+pattern)
	}
	return lines
}

func TestReferenceListsAllThatIsExported(t *testing.T) {
	var listed []string
	for line := range strings.Lines(readSource(t, "api.txt")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			listed = append(listed, line)
		}
	}
	removed, added := reference.Compare(listed, exported(t))
	for _, line := range removed {
		t.Errorf("no longer exported, which breaks those who use it: %s", line)
	}
	if *updateReference {
		readOrUpdate(t, "api.txt", listingHeader+strings.Join(slices.Sorted(slices.Values(append(listed, added...))), "\n")+"\n")
		return
	}
	for _, line := range added {
		t.Errorf("not in api.txt; if it is meant to stay for ever, run `make reference`: %s", line)
	}
}
