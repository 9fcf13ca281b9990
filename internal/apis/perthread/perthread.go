// Package perthread keeps state for each thread of a traced process. Nothing tells
// a translator that a thread has ended, so those unseen for longest are forgotten.
package perthread

import "github.com/gpumemtop/gpumemtop/internal/apis/recent"

// State holds a T for each thread. The zero value is ready to use.
type State[T any] struct {
	threads recent.Map[*T]
	// Calls come in runs from one thread, and this spares them the map.
	lastThread uint32
	last       *T
}

// Of returns a thread's state, which is zero for a new or forgotten thread.
func (s *State[T]) Of(thread uint32) *T {
	if s.last == nil || thread != s.lastThread {
		state, known := s.threads.Get(uint64(thread))
		if !known {
			state = new(T)
			s.threads.Put(uint64(thread), state)
		}
		s.lastThread, s.last = thread, state
	}
	return s.last
}
