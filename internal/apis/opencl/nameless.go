package opencl

import "github.com/gpumemtop/gpumemtop/internal/apis/recent"

// maxNameless bounds the objects that wait for their handles. Older ones stay nameless.
const maxNameless = 1024

// names follows the objects of one type, some of which come from calls whose return is not
// seen. Such an object is given a key of ours, and is taken to be the next unknown handle
// that the program uses. Any other object's key is its handle.
type names struct {
	live     recent.Map[named]
	nameless []uint64
	serial   uint64
}

type named struct {
	key        uint64
	references int
}

// add takes a new object's handle, or 0 if that is not known, and returns its key.
func (n *names) add(handle uint64) uint64 {
	if handle != 0 {
		n.live.Put(handle, named{handle, 1})
		return handle
	}
	n.serial++
	key := 2*n.serial - 1 // no pointer is odd
	n.nameless = append(n.nameless[max(len(n.nameless)+1-maxNameless, 0):], key)
	return key
}

// use returns the key of a handle whose references change by some number.
func (n *names) use(handle uint64, change int) uint64 {
	object, known := n.live.Get(handle)
	if !known {
		last := len(n.nameless) - 1
		if last < 0 || handle == 0 {
			return handle
		}
		object, n.nameless = named{n.nameless[last], 1}, n.nameless[:last]
	}
	if object.references += change; object.references > 0 {
		n.live.Put(handle, object)
	} else {
		n.live.Delete(handle)
	}
	return object.key
}
