package system

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// guestFiles returns a folder with all that guest.sh needs.
func guestFiles(t *testing.T, rows []harm) string {
	t.Helper()
	root := t.TempDir()
	for _, program := range []string{actor(t), debugger(t), callbacks(t)} {
		testrig.Install(t, root, program, "bin/"+filepath.Base(program))
	}
	openCL := built(t, "opencl.so", "-shared", "-fPIC", "testdata/opencl_double.c")
	testrig.CopyFile(t, openCL, filepath.Join(root, "lib/x86_64-linux-gnu/libOpenCL.so.1"), 0o755)
	testrig.Install(t, root, "/usr/bin/valgrind.bin", "bin/valgrind")
	for _, name := range []string{"none-amd64-linux", "vgpreload_core-amd64-linux.so"} {
		path := filepath.Join("/usr/libexec/valgrind", name)
		testrig.CopyFile(t, path, filepath.Join(root, path), 0o755)
	}
	for _, name := range []string{"old.so", "fresh.so"} {
		testrig.CopyFile(t, double(t), filepath.Join(root, name), 0o644)
	}
	var script strings.Builder
	for _, h := range rows {
		fmt.Fprintf(&script, "echo %s $(%s)\n", h.name, h.script("/old.so"))
	}
	check(t, os.WriteFile(filepath.Join(root, "harms"), []byte(script.String()), 0o644))
	return root
}

func TestDebianKernels(t *testing.T) {
	rows := slices.DeleteFunc(slices.Clone(harms), func(h harm) bool { return h.hostOnly })
	var unharmed strings.Builder
	for _, h := range rows {
		unharmed.WriteString(h.name + " ok\n")
	}
	testrig.OnDebianKernels(t, guestFiles(t, rows), "testdata/guest.sh", func(t *testing.T, shown testrig.Shown) {
		for _, way := range []string{"untraced", "under run", "beside a trace"} {
			if got := shown(way); got != unharmed.String() {
				t.Errorf("%s:\n%s", way, got)
			}
		}
		run, wide := testrig.Parse(t, shown("run")), testrig.Parse(t, shown("wide"))
		for _, h := range rows {
			h.checkListing(t, run)
			h.checkListing(t, wide)
		}

		life := tagged(run, "life")
		wantLife(t, life, []books{{128, 128, 0}, {5, 5, 0}, {7, 7, 7}})
		if stack := life[0].Sites[0].Stack; len(stack) < 2 || stack[0].Function == nil || *stack[0].Function != "perform" {
			t.Errorf("the largest allocation's stack is %+v", stack)
		}

		old, patient, hasty := tagged(wide, "old"), tagged(wide, "patient"), tagged(wide, "hasty")
		if len(old) != 1 || len(patient) != 1 || len(hasty) != 1 {
			t.Fatalf("%+v", wide.Processes)
		}
		wantGap(t, old[0], "late_attach", "/old.so")
		wantBooks(t, patient[0], books{228, 10192, 10064})
		if booksOf(hasty[0]) != (books{3, 3, 0}) {
			wantGap(t, hasty[0], "late_attach", "/fresh.so")
		}
	})
}

func tagged(document *report.Document, tag string) []report.Process {
	return slices.DeleteFunc(slices.Clone(document.Processes), func(p report.Process) bool { return !slices.Contains(p.Command, tag) })
}
