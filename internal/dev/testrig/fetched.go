package testrig

import (
	"os"
	"path/filepath"
	"testing"
)

// Fetched returns a path below .tools/ that `make setup-test` takes from conda-forge. The
// pattern is a glob. Without such a file the test is skipped, but in CI it fails.
func Fetched(t testing.TB, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(Root(), ".tools", pattern))
	if len(found) == 0 {
		stop := t.Skipf
		if os.Getenv("CI") != "" && !testing.Short() {
			stop = t.Fatalf
		}
		stop(".tools/%s is missing: install micromamba, and run `make setup-test`", pattern)
	}
	return found[0]
}
