package script

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/ledger/monitor"
	"github.com/gpumemtop/gpumemtop/internal/ledger/snapshot"
)

// unfold replaces the checkpoint that a batch starts with by events that make its live memory.
func unfold(batch []events.Event) ([]events.Event, error) {
	books := monitor.New()
	if books.Apply(batch[:1]); books.Err() != nil {
		return nil, books.Err()
	}
	stream := books.Definitions()
	types := map[string]*events.Type{}
	for _, e := range stream {
		if objectType, isType := e.Detail.(*events.Type); isType {
			types[objectType.Name] = objectType
		}
	}
	state := books.Snapshot(snapshot.Query{})
	for _, process := range state.Processes {
		if process.Exited {
			continue
		}
		page := books.Objects(snapshot.ObjectQuery{Process: process.ID, Order: snapshot.OldestFirst, Limit: int(process.Objects)})
		for _, object := range page.Objects {
			objectType := types[object.Type]
			if objectType == nil || object.Tier != snapshot.TierCounted {
				continue
			}
			e := events.Event{Time: state.Now, Process: process.ID, Type: objectType.ID, Handle: object.Handle}
			stream = appendLive(stream, e, object)
		}
	}
	return append(stream, batch[1:]...), nil
}

// appendLive gives an object that only its children hold a reference that stays.
func appendLive(stream []events.Event, e events.Event, object snapshot.Object) []events.Event {
	const maxReferences = 1024
	retain := e
	e.Op, e.Kind, e.Size, retain.Op = events.OpCreate, object.Kind, object.Size, events.OpRetain
	stream = append(stream, e)
	for range min(max(object.References, 1), maxReferences) - 1 {
		stream = append(stream, retain)
	}
	return stream
}
