package reference

import (
	"reflect"
	"slices"
	"testing"
	"testing/fstest"
	"time"
)

func TestGoAPI(t *testing.T) {
	got, err := GoAPI(fstest.MapFS{
		"a/a.go": {Data: []byte(`package a
			const A, b = 1, 2
			type T struct{ X, y int; fmt.Stringer }
			type hidden struct{ X int }
			func F(a, b int, rest ...string) (n int, err error)
			func (t *T) M()
			func (h hidden) M()`)},
		"a/a_test.go":     {Data: []byte("package a; func TestA()")},
		"a/internal/b.go": {Data: []byte("package b; func B()")},
		"cmd/main.go":     {Data: []byte("package main; func C()")},
	})
	want := []string{
		"go a: const A", "go a: type T struct", "go a: member T.X int", "go a: member T embeds fmt.Stringer",
		"go a: func F(int, int, ...string) int, error", "go a: method (*T) M()",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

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
