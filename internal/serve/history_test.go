package serve

import (
	"bytes"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
	"github.com/gpumemtop/gpumemtop/internal/stream/playback"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

func TestHistoryKeepsItsSpanAndAllThatCameBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newTestServer(t, time.Minute, 1<<20)
		for range 600 {
			time.Sleep(time.Second)
			s.send(create(10))
		}
		end, begin, _ := fold(t, captured(t, s))
		if kept := end.Now - begin; kept < time.Minute || kept > 75*time.Second || end.Memory.Outstanding != 6000 ||
			end.Start.Host != "node7" {
			t.Errorf("kept %v, with %d bytes on %q", kept, end.Memory.Outstanding, end.Start.Host)
		}
	})
}

func TestAnOldHistoryCanBeSoughtFromEachCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, dir := newTestServer(t, time.Minute, 1<<20)
		for range 200 {
			time.Sleep(time.Second)
			s.send(create(10))
		}
		must(t, os.WriteFile(dir+"/past.gmt", captured(t, s), 0o600))
		player, err := playback.Open(dir+"/past.gmt", nil)
		must(t, err)
		defer player.Close()
		for second := uint64(200); second >= 140; second -= 5 {
			must(t, player.Seek(time.Duration(second)*time.Second))
			if held := player.Snapshot(snapshot.Query{}).Memory.Outstanding; held != 10*second {
				t.Errorf("%d bytes after %d s", held, second)
			}
		}
	})
}

func TestYoungHistoryStartsWithTheTrace(t *testing.T) {
	s, _ := newTestServer(t, time.Hour, 1<<20)
	reader, err := recording.NewReader(bytes.NewReader(captured(t, s)))
	must(t, err)
	batch, err := reader.Next()
	must(t, err)
	if _, ok := batch[0].Detail.(*events.Start); !ok {
		t.Errorf("it starts with %T", batch[0].Detail)
	}
}

func churn(pairs int) (batch []events.Event) {
	for range pairs {
		made := create(1)
		batch = append(batch, made, events.Event{Op: events.OpRelease, Process: 1, Type: 1, Handle: made.Handle})
	}
	return batch
}

func TestHistoryKeepsToItsSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 256 << 10
		s, _ := newTestServer(t, time.Hour, limit)
		for range 100 {
			s.send(churn(1000)...)
			if synctest.Wait(); s.dumper.history.bytes.Load() > limit {
				t.Fatalf("the history has %d bytes", s.dumper.history.bytes.Load())
			}
		}
		data := captured(t, s)
		if end, _, _ := fold(t, data); end.Memory.Allocated != 100000 || len(data) < limit/2 {
			t.Errorf("%d bytes tell of %d allocated", len(data), end.Memory.Allocated)
		}
	})
}

func TestHistoryThatFallsBehindStartsAfresh(t *testing.T) {
	s, _ := newTestServer(t, time.Hour, 1<<30)
	s.send(fail(1, false))
	captured(t, s)
	s.dumper.history.mu.Lock()
	for batch, i := churn(5000), 0; i < 100; i++ {
		s.send(batch...)
	}
	s.dumper.history.mu.Unlock()
	if end, _, failures := fold(t, captured(t, s)); end.Memory.Allocated != 500000 || len(failures) != 0 {
		t.Errorf("%d allocated, and %d failures from before the hole", end.Memory.Allocated, len(failures))
	}
}
