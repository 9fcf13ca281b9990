package reference

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestJSONFields(t *testing.T) {
	type Inner struct {
		At *time.Time `json:"at,omitempty"`
	}
	type outer struct {
		Inner
		Sizes   map[string]uint64 `json:"sizes"`
		Rows    []Inner           `json:"rows"`
		Skipped int               `json:"-"`
	}
	want := []string{"json r.at time", "json r.sizes.* number", "json r.rows[].at time"}
	if got := JSONFields("r", reflect.TypeFor[outer]()); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestCompare(t *testing.T) {
	removed, added := Compare([]string{"kept", "gone"}, []string{"new", "kept", "new"})
	if !slices.Equal(removed, []string{"gone"}) || !slices.Equal(added, []string{"new"}) {
		t.Errorf("removed %q, added %q", removed, added)
	}
}

func TestRoff(t *testing.T) {
	if got, want := roff(".a --b\n'≥\\."), `\&.a \-\-b`+"\n"+`\(aq\[u2265]\e.`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHasUpgradeStep(t *testing.T) {
	const changelog = "## 2\n### Upgrading\n- Drop `--old`.\n- `sites[].gone` and `old_bytes` left.\n### Added\n- `--other`\n"
	for line, want := range map[string]bool{
		"flag tool run --old":             true,
		"json report.sites[].gone number": true,
		"metric old_bytes label user":     true,
		"flag tool run --other":           false,
		"flag tool run --ol":              false,
	} {
		if HasUpgradeStep(changelog, line) != want {
			t.Errorf("%s: want %t", line, want)
		}
	}
}
