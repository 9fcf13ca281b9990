package agent

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestProgramsBehaveAsWithoutRunOnDebianKernels(t *testing.T) {
	testrig.ProbesOnly(t) // each boot tries both sources
	root, programs := t.TempDir(), touchyPrograms(t)
	programs["SIGTERM to the group"] = []string{linked(t), "counts_terms", "its-own"}
	var scenes strings.Builder
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		scenes.WriteString(strings.Join(programs[name], " ") + " || echo FAILED\n")
		for _, word := range programs[name] {
			if filepath.IsAbs(word) {
				testrig.Install(t, root, word, word)
			}
		}
	}
	check(t, os.WriteFile(filepath.Join(root, "scenes"), []byte("trap : TERM\n"+scenes.String()), 0o644))
	testrig.Install(t, root, "/bin/dash", "bin/dash")
	testrig.Install(t, root, "/usr/bin/setpriv", "usr/bin/setpriv")
	testrig.OnDebianKernels(t, root, "testdata/guest.sh", func(t *testing.T, shown testrig.Shown) {
		alone := shown("alone")
		for _, source := range []string{testrig.Probes, testrig.Agent} {
			if output := shown(source + " output"); output != alone || strings.Contains(alone, "FAILED") {
				t.Errorf("alone:\n%s\nthrough the %s:\n%s", alone, source, output)
			}
			wantKept(t, testrig.Parse(t, shown(source+" report")), slices.Repeat([]uint64{1000}, len(programs))...)
		}
	})
}
