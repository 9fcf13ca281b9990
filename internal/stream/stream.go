// Package stream connects the producers of events to their consumers.
package stream

import "github.com/gpumemtop/gpumemtop/events"

// Sink consumes events in order, from one goroutine at a time. The slice is
// reused after the call; the details that it points to are not.
type Sink func(batch []events.Event)

// Tee gives each batch to every sink in turn.
func Tee(sinks ...Sink) Sink {
	return func(batch []events.Event) {
		for _, sink := range sinks {
			sink(batch)
		}
	}
}
