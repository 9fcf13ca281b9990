package findings_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
)

// The recordings are of the programs in test/gpu/programs on an H100, redacted. The lines
// are those that the programs marked as guilty then, and the sizes are their own.
func TestRecordingsOfRealJobs(t *testing.T) {
	for name, want := range map[string]struct {
		kind  string
		grows bool
		says  []string
	}{
		"tensors":         {"growth", true, []string{"tensors.py:52", "150 made, none freed, 150.0 MiB"}},
		"tensor-purposes": {"peak", false, []string{"No leak was found", "free in PyTorch's pool", "gradients"}},
		"fragmentation":   {"out_of_memory", true, []string{"fragmentation", "tensors.py:75", "36.0 MiB in all", "tensors.py:78"}},
		"memory-fraction": {"out_of_memory", false, []string{"1000.0 MiB", "tensors.py:66", "tensors.py:67", "the limit that is set"}},
		"jax":             {"peak", false, []string{"No leak was found", "free in XLA's pool"}},
		"cupy-arrays":     {"growth", true, []string{"arrays.py:42", "120 made, none freed"}},
		"graph-leak":      {"untraced_growth", true, []string{"500 CUgraphExec", "cases.c:49"}},
		"idle-context":    {"idle_context", false, []string{"pytorch_job.py:59"}},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := playback.OpenFile("testdata/" + name + ".gmt")
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			folded, err := playback.Fold(file, playback.Selection{}, func([]events.Event) {}, nil)
			if err != nil || len(folded.Snapshot.Findings) == 0 {
				t.Fatalf("no finding (%v)", err)
			}
			first := folded.Snapshot.Findings[0]
			grows := slices.ContainsFunc(folded.Snapshot.Processes[0].Sites, func(at snapshot.Site) bool { return at.Grows })
			missing := slices.ContainsFunc(want.says, func(phrase string) bool { return !strings.Contains(first.Summary, phrase) })
			if first.Kind != want.kind || grows != want.grows || missing {
				t.Errorf("want %+v, got growth %t and %s: %s", want, grows, first.Kind, first.Summary)
			}
		})
	}
}
