package serve_test

import (
	"slices"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/dev/testrig"
)

func TestEachOfTheUnitsCapabilitiesIsNeeded(t *testing.T) {
	t.Parallel()
	h, all := startUnwatchedHolder(t), unitCapabilities(t)
	probesLibrary := func(capabilities []string) bool {
		result := testrig.Finish(t, withCapabilities(t, capabilities, "report", "-d", "1ms", "--format", "json"))
		return result.Status == 0 && slices.Contains(testrig.Parse(t, result.Stdout).Libraries, h.library)
	}
	if !probesLibrary(all) {
		t.Error("a user's own library is not probed with all of them")
	}
	for i, dropped := range all {
		if probesLibrary(slices.Delete(slices.Clone(all), i, i+1)) {
			t.Errorf("it is probed without %s", dropped)
		}
	}
}
