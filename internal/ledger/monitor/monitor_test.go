package monitor

import (
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/dev/scripted"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

func TestReadersSeeWholeBatchesWhileItIsFed(t *testing.T) {
	p := scripted.New().Start("app").Line(1)
	p.Retain(p.Buffer(1))
	m := New()
	m.Apply(p.Events)
	p.Events = nil
	for range 5000 {
		p.Release(p.Buffer(8))
	}
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for range 100 {
				held := m.Snapshot(snapshot.Query{AllSites: true}).Memory.Outstanding
				page := m.Objects(snapshot.ObjectQuery{Process: p.ID, Limit: 2})
				history, _ := m.History(p.ID, page.Objects[0].ID)
				if held != 1 || page.Total != 1 || history.Steps[1].Origin.Line != 1 || m.Checkpoint() == nil {
					t.Errorf("%d bytes in %d objects: %+v", held, page.Total, history)
				}
			}
		})
	}
	for batch := range slices.Chunk(p.Events, 10) {
		m.Apply(batch)
	}
	readers.Wait()
}

func FuzzFindings(f *testing.F) {
	for seed := range byte(30) {
		f.Add(scripted.WildBytes(seed, 600))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, second := New(), New()
		first.Apply(scripted.Wild(data))
		second.Apply(scripted.Wild(data))
		for _, query := range []snapshot.Query{{AllSites: true}, {AllSites: true, Since: time.Minute}} {
			if !reflect.DeepEqual(first.Snapshot(query), second.Snapshot(query)) {
				t.Error("one stream gave two answers")
			}
		}
	})
}

func TestErrKeepsAFailedRestore(t *testing.T) {
	m := New()
	m.Apply([]events.Event{{Detail: &events.Checkpoint{State: []byte("junk")}}})
	m.Apply(scripted.New().Events)
	if m.Err() == nil {
		t.Error("no error")
	}
}
