// Package stream connects the producers of events to their consumers.
package stream

import "github.com/gpumemtop/gpumemtop/events"

// Sink consumes events in order, from one goroutine at a time. The slice is
// reused after the call; the details that it points to are not.
type Sink func(batch []events.Event)

// Transform makes one stream of another, batch by batch. It leaves its input as it
// was, and its result, which may be empty, is valid until the next call.
type Transform func(batch []events.Event) ([]events.Event, error)

// Books follow a stream and can sum it up, as a monitor does.
type Books interface {
	Apply([]events.Event)
	Checkpoint() *events.Checkpoint
}

// Tee gives each batch to every sink in turn.
func Tee(sinks ...Sink) Sink {
	return func(batch []events.Event) {
		for _, sink := range sinks {
			sink(batch)
		}
	}
}

// Chain applies each transform in turn. With none, it changes nothing.
func Chain(transforms ...Transform) Transform {
	return func(batch []events.Event) (_ []events.Event, err error) {
		for i := 0; i < len(transforms) && err == nil; i++ {
			batch, err = transforms[i](batch)
		}
		return batch, err
	}
}
