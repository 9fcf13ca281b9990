package stacks_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

func TestCWithoutFramePointers(t *testing.T) {
	dir := t.TempDir()
	process, _ := trace(t, compile(t, dir+"/native", "testdata/native.c", compileVendor(t, dir, "-s")))
	const allocate = "allocate@allocate"
	twin := slices.Concat([]string{allocate, "recurse@bottom"}, slices.Repeat([]string{"recurse@recurse"}, 40))
	for _, test := range []struct {
		name        string
		size, count uint64
		frames      []string
	}{
		{"plain", 1001, 1, []string{allocate, "main@plain", "...", "_start"}},
		{"inlined", 1002, 1, []string{allocate, "inner_inlined@inner_inlined", "outer_inlined@outer_inlined",
			"with_inlining@with_inlining", "main@inlining"}},
		{"alloca", 1003, 1, []string{allocate, "with_alloca@with_alloca", "main@alloca"}},
		{"signal handler", 1004, 1, []string{allocate, "on_signal@on_signal", "...", "main@raise"}},
		{"threads", 1005, 200, []string{allocate, "worker@worker"}},
		{"stripped library", 1006, 1, []string{allocate, "?", "vendor_call", "main@vendor"}},
		{"left twin", 1009, 300, slices.Concat(twin, []string{"left_twin@left_twin", "main@left"})},
		{"right twin", 1010, 300, slices.Concat(twin, []string{"right_twin@right_twin", "main@right"})},
	} {
		t.Run(test.name, func(t *testing.T) { checkWhole(t, siteOf(t, process, test.size, test.count), test.frames...) })
	}
	t.Run("too deep", func(t *testing.T) {
		site := siteOf(t, process, 1007, 1)
		checkFrames(t, site, twin...)
		if !site.Truncated || !strings.Contains(value(site.StackNote), "256 KiB") {
			t.Errorf("truncated is %v, with the note %q", site.Truncated, value(site.StackNote))
		}
	})
	t.Run("no unwind information", func(t *testing.T) {
		site := siteOf(t, process, 1008, 1)
		checkFrames(t, site, allocate, "without_rules")
		if !site.Truncated || len(site.Stack) != 2 {
			t.Errorf("truncated is %v in %s", site.Truncated, describe(site.Stack))
		}
	})
}

func TestCPlusPlus(t *testing.T) {
	process, _ := trace(t, compile(t, t.TempDir()+"/classes", "-no-pie", "testdata/classes.cc"))
	checkWhole(t, siteOf(t, process, 4004, 1), "sim::Grid<float>::Grid@Grid", "sim::(anonymous namespace)::step@step",
		"main@classes_main")
}

func TestLibraryReplacedAtOneAddress(t *testing.T) {
	dir := t.TempDir()
	command := []string{compile(t, dir+"/reload", "testdata/reload.c")}
	for _, name := range []string{"first", "other"} {
		command = append(command, compile(t, dir+"/"+name+".so", "-shared", "-fPIC", "-DNAME="+name, "testdata/plugin.c"), name)
	}
	process, output := trace(t, command...)
	if addresses := strings.Fields(output); addresses[0] != addresses[1] {
		t.Fatalf("the plugins were loaded at %v, which tests nothing", addresses)
	}
	checkWhole(t, siteOf(t, process, 3001, 200), "first@plugin", "main@reload")
	checkWhole(t, siteOf(t, process, 3003, 200), "other@plugin", "main@reload")
}

func TestGo(t *testing.T) {
	for name, flags := range map[string][]string{"with DWARF": nil, "stripped": {"-ldflags=-s -w"}} {
		t.Run(name, func(t *testing.T) {
			program := t.TempDir() + "/goleak"
			testrig.Must(t, exec.Command("go",
				slices.Concat([]string{"build", "-o", program}, flags, []string{"./testdata/goleak"})...))
			process, _ := trace(t, program)
			checkWhole(t, siteOf(t, process, 5001, 100), "...", "main.allocate@go_allocate", "main.main@go_first")
			checkWhole(t, siteOf(t, process, 5002, 100), "...", "main.allocate@go_allocate", "main.main@go_second")
		})
	}
}

func TestCallbackWithinAWatchedCall(t *testing.T) {
	if !testrig.ThroughAgent() {
		t.Skip("a return probe hides the caller")
	}
	process, _ := trace(t, compile(t, t.TempDir()+"/callback", "testdata/callback.c"))
	site := siteOf(t, process, 7401, 1)
	checkWhole(t, site, "on_destroyed@in_callback", "...", "main@releases")
	if slices.ContainsFunc(site.Stack, func(f report.Frame) bool { return strings.Contains(value(f.Module), "gpumemtop-agent") }) {
		t.Errorf("our own frame is in %s", describe(site.Stack))
	}
}
