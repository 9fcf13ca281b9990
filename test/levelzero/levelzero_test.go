// Package levelzero_test traces Intel's real loader over a driver of ours, which keeps its own book.
package levelzero_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

const mib = 1 << 20

func TestMain(m *testing.M) { testrig.MainOnBothSources(m) }

// onDouble builds the driver, with every table that the installed loader asks for.
func onDouble(t *testing.T) []string {
	t.Helper()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	args, own := []string{"testdata/driver.c", "-shared", "-fPIC"}, read("testdata/driver.c")
	for _, api := range []string{"ze", "zet", "zes"} {
		declared := regexp.MustCompile(`(?m)^` + api + `Get(\w+)ProcAddrTable`)
		for _, match := range declared.FindAllStringSubmatch(read("/usr/include/level_zero/"+api+"_ddi.h"), -1) {
			if api != "ze" || !strings.Contains(own, "TABLE("+match[1]+",") {
				args = append(args, "-Wl,--defsym="+match[0]+"=empty_table")
			}
		}
	}
	return []string{"ZE_ENABLE_ALT_DRIVERS=" + testrig.Compile(t, filepath.Join(t.TempDir(), "libze_double.so"), args...)}
}

func TestFiguresEqualTheDriversBook(t *testing.T) {
	env, program := onDouble(t), testrig.Compile(t, filepath.Join(t.TempDir(), "cases"), "testdata/cases.c", "-lze_loader")
	booked := []string{"kinds", "virtual", "imports", "contexts", "failures"}
	g := expect.Each(t, env, []string{program}, append(booked, "images")...)
	for _, name := range booked {
		var book map[string]uint64
		if err := json.Unmarshal([]byte(g.Printed(name)), &book); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		process := g.Process(t, name)
		expect.Equal(t, name+": peak", process.Memory.PeakBytes, book["peak"])
		maps.DeleteFunc(book, func(key string, bytes uint64) bool { return key == "peak" || bytes == 0 })
		expect.Equal(t, name+": by kind", expect.Held(process), book)
	}
	kinds := g.Process(t, "kinds")
	expect.Equal(t, "by device", expect.Outstanding(kinds.ByDevice), map[string]uint64{"pci:7e57:4b:02.1": 5 * mib})
	expect.Equal(t, "at its line", expect.SiteAt(kinds, expect.GuiltyLine(t, "testdata/cases.c", "the leak")), 2*mib)
	expect.Equal(t, "IPC", g.Process(t, "imports").Handles["ze_ipc_mem_handle_t"], report.HandleCount{Created: 2, Live: 1})
	expect.Equal(t, "contexts", g.Process(t, "contexts").Handles["ze_context_handle_t"], report.HandleCount{Created: 2, Live: 1})
	expect.Equal(t, "failures", expect.Causes(g.Process(t, "failures")), []string{
		"zeMemAllocDevice 34603008 too_large", "zeMemAllocDevice 5242880 oom", "zeMemAllocHost 68157440 host",
	})
	g.Process(t, "images", "unhooked_api")
}
