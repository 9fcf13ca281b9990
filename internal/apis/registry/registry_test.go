package registry

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
)

func TestEveryRowIsSound(t *testing.T) {
	table := Table(true)
	for index, row := range table.Rows {
		prefix, isFamily := row.Prefix()
		api := table.APIs[row.API]
		if found, _ := table.RowOf(prefix + map[bool]string{true: "_v99"}[isFamily]); found != index {
			t.Errorf("%s is listed twice, or hidden by %s", row.Symbol, table.Rows[found].Symbol)
		}
		if len(row.Values) > apis.MaxValues || len(row.Only.In) > apis.MaxFilterValues {
			t.Errorf("%s asks for more than a source can capture", row.Symbol)
		}
		if row.Blob.Kind != apis.NoBlob && int(max(row.Blob.Value, row.Blob.Count)) >= len(row.Values) {
			t.Errorf("the blob of %s names a value that it lacks", row.Symbol)
		}
		if (isFamily || row.BlindSpot != "") && (row.When != apis.AtEntry || len(row.Values) > 0) {
			t.Errorf("%s has no known signature, so nothing can be read of it", row.Symbol)
		}
		if row.BlindSpot == "" && !api.Runtime() && !api.Framework() {
			t.Errorf("%s has no translator", row.Symbol)
		}
	}
}

func TestTypesAreNumberedOnceAndNamedOnce(t *testing.T) {
	names := map[string]bool{}
	for i, objectType := range Table(true).Types {
		if objectType.ID != events.TypeID(i+1) || names[objectType.Name] {
			t.Errorf("type %d is %+v", i+1, objectType)
		}
		names[objectType.Name] = true
	}
}

func FuzzEveryTranslator(f *testing.F) { apistest.Fuzz(f, APIs...) }
