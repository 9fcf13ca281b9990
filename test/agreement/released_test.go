package agreement

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
	"github.com/gpumemtop/gpumemtop/internal/views/report"
)

// Each dump in testdata starts with a checkpoint, and was written by the first release of
// its format. Beside it is that release's report, less the findings. Neither is ever
// written again.
func TestDumpsOfEveryFormatGiveTheFiguresThatTheyFirstDid(t *testing.T) {
	for version := 1; version <= recording.Version; version++ {
		name := filepath.Join("testdata", fmt.Sprintf("dump-v%d.gmt", version))
		file, err := playback.OpenFile(name)
		must(t, err)
		folded, err := playback.Fold(file, playback.Selection{}, func([]events.Event) {}, nil)
		must(t, err)
		must(t, file.Close())
		now, err := json.Marshal(report.Build(folded.Snapshot, folded.Scope))
		must(t, err)
		then, err := os.ReadFile(strings.TrimSuffix(name, "gmt") + "json")
		must(t, err)
		var got, want any
		must(t, json.Unmarshal(now, &got))
		must(t, json.Unmarshal(then, &want))
		wantSuperset(t, name, got, want)
	}
}

// wantSuperset allows only for fields that have been added.
func wantSuperset(t *testing.T, place string, got, want any) {
	gotFields, _ := got.(map[string]any)
	gotItems, _ := got.([]any)
	if fields, ok := want.(map[string]any); ok && gotFields != nil {
		for name, field := range fields {
			wantSuperset(t, place+"."+name, gotFields[name], field)
		}
	} else if items, ok := want.([]any); ok && gotItems != nil && len(items) == len(gotItems) {
		for i, item := range items {
			wantSuperset(t, fmt.Sprintf("%s[%d]", place, i), gotItems[i], item)
		}
	} else if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %v, and was %v", place, got, want)
	}
}
