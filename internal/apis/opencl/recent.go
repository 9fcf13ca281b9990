package opencl

const recentLimit = 1 << 15

// recent maps handles to what is known about them. The translator cannot tell when
// an object dies, so it forgets those that have gone unused for longest.
type recent[V any] struct{ young, old map[uint64]V }

func (r *recent[V]) put(handle uint64, value V) {
	if r.young == nil || len(r.young) >= recentLimit {
		r.old, r.young = r.young, map[uint64]V{}
	}
	r.young[handle] = value
}

func (r *recent[V]) get(handle uint64) (V, bool) {
	value, found := r.young[handle]
	if !found {
		if value, found = r.old[handle]; found {
			r.put(handle, value)
		}
	}
	return value, found
}
