// Package perthread keeps state for each thread of a traced process. Nothing tells
// a translator that a thread has ended, so those unseen for longest are forgotten.
package perthread

// generation is how many other threads must be seen before one can be forgotten.
const generation = 16384

// State holds a T for each thread. The zero value is ready to use.
type State[T any] struct {
	recent, older map[uint32]*T
}

// Of returns a thread's state, which is zero for a new or forgotten thread.
func (s *State[T]) Of(thread uint32) *T {
	if state, ok := s.recent[thread]; ok {
		return state
	}
	state, ok := s.older[thread]
	if !ok {
		state = new(T)
	}
	if s.recent == nil || len(s.recent) == generation {
		s.older, s.recent = s.recent, map[uint32]*T{}
	}
	s.recent[thread] = state
	return state
}
