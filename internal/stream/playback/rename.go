package playback

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger"
	"github.com/gpumemtop/gpumemtop/internal/stacks/debuginfod"
	"github.com/gpumemtop/gpumemtop/internal/stream/recording"
)

// nextNamed reads a batch, with the names that a debuginfod server has for stripped programs.
func nextNamed(reader *recording.Reader) ([]events.Event, error) {
	batch, err := reader.Next()
	client := debuginfod.FromEnvironment()
	if client == nil {
		return batch, err
	}
	rename := func(_ events.ProcessID, detail events.Detail) events.Detail {
		if stack, isStack := detail.(*events.Stack); isStack {
			return client.Rename(stack)
		}
		return detail
	}
	for i := 0; i < len(batch) && err == nil; i++ {
		if checkpoint, isCheckpoint := batch[i].Detail.(*events.Checkpoint); isCheckpoint {
			batch[i].Detail, err = ledger.Excerpt(checkpoint, func(events.ProcessID, *events.Process, bool) bool { return true }, rename)
		} else {
			batch[i].Detail = rename(0, batch[i].Detail)
		}
	}
	return batch, err
}
