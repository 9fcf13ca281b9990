package tracer

import "time"

const askPatience = time.Second

// ask reads something about a process from /proc. That waits for the process's
// address space, which one that hangs in a driver may never let go of. The answer
// is then the zero value, and stuck is set so that it costs the stream only once.
func ask[T any](stuck *bool, read func() T) (answer T) {
	if *stuck {
		return answer
	}
	done := make(chan T, 1)
	go func() { done <- read() }()
	select {
	case answer = <-done:
	case <-time.After(askPatience):
		*stuck = true
	}
	return answer
}
