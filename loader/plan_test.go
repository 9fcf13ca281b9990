package loader

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/registry"
	"github.com/gpumemtop/gpumemtop/internal/source"
	"github.com/gpumemtop/gpumemtop/internal/source/library"
)

func TestNoReturnAddressIsRewrittenWhereTheProgramsCodeCanRun(t *testing.T) {
	for row, hook := range registry.Table(true).Rows {
		var made plan
		if made.addHook(library.Site{Row: row}, hook.Hook); len(made.returns) > 0 && (hook.CallsBack || hook.When == apis.AtEntry) {
			t.Errorf("%s has a return probe", hook.Symbol)
		}
	}
}

func TestEachSetHasItsOwnProbes(t *testing.T) {
	table := apis.NewTable(&apis.API{Hooks: []apis.Hook{{Symbol: "create"}, {Symbol: "enqueue", Deep: true}}})
	contents := &library.Contents{Sites: []library.Site{{Row: 0, Offset: 10, Spare: 11}, {Row: 1, Offset: 20}}, StartUp: []uint64{30}}
	for _, c := range []struct {
		deep bool
		set  hookSet
		want [2]uint64
	}{
		{false, usualHooks, [2]uint64{10}}, {false, deepHooks, [2]uint64{20}}, {false, tripwires, [2]uint64{11, 30}},
		{true, usualHooks, [2]uint64{10, 20}}, {true, deepHooks, [2]uint64{}},
	} {
		made := planFor(source.Config{Table: table, Deep: c.deep}, contents, c.set)
		var got [2]uint64
		if copy(got[:], made.offsets()); got != c.want || len(made.offsets()) > len(got) {
			t.Errorf("with deep %t, set %d is at %v, want %v", c.deep, c.set, made.offsets(), c.want)
		}
	}
}
