// Package recent maps handles to what is known about them. A translator cannot always
// tell when an object or thread has ended, so those unused for longest are forgotten.
package recent

// generation is how many other keys must be put before one can be forgotten.
const generation = 1 << 15

// Map holds at most two generations of keys. The zero value is ready to use.
type Map[V any] struct{ young, old map[uint64]V }

// Put sets a key's value.
func (m *Map[V]) Put(key uint64, value V) {
	if m.young == nil || len(m.young) >= generation {
		m.old, m.young = m.young, map[uint64]V{}
	}
	m.young[key] = value
}

// Get returns a key's value, which counts as a use.
func (m *Map[V]) Get(key uint64) (V, bool) {
	value, found := m.young[key]
	if !found {
		if value, found = m.old[key]; found {
			m.Put(key, value)
		}
	}
	return value, found
}

// Delete forgets a key.
func (m *Map[V]) Delete(key uint64) {
	delete(m.young, key)
	delete(m.old, key)
}
