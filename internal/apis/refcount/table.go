// Package refcount follows the objects whose references a translator must know:
// those that a call may either make or hand out again, and virtual-memory handles
// with their mappings.
package refcount

import (
	"maps"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/perthread"
)

// maxEntries bounds the objects, and the mappings, of one process. It allows for
// two terabytes in the smallest pages that GPUs map.
const maxEntries = 1 << 20

// Table is the state of one API in one process.
type Table struct {
	storageType, mappingType events.TypeID

	objects  map[key]*object
	mappings map[uint64]mapping // by address
	latest   perthread.State[released]
}

type key struct {
	objectType events.TypeID
	handle     uint64
}

type object struct {
	key
	owner                uint64
	references, mappings int
	imported             bool
}

// released is what a thread's latest call took away, in case that call fails.
type released struct {
	object   *object
	mappings []mapping
}

// New returns a table for an API whose virtual-memory handles and their mappings
// have these types.
func New(storageType, mappingType events.TypeID) *Table {
	return &Table{
		storageType: storageType, mappingType: mappingType,
		objects: map[key]*object{}, mappings: map[uint64]mapping{},
	}
}

// Create emits the creation of a new object, for the caller to fill in.
func (t *Table) Create(out *apis.Emitter, objectType events.TypeID, handle, owner uint64) *events.Event {
	if id := (key{objectType, handle}); len(t.objects) < maxEntries {
		t.objects[id] = &object{key: id, owner: owner, references: 1}
	} else {
		out.Gap(events.GapTableFull, "more than a million shared or virtual-memory objects")
	}
	event := out.Emit(events.OpCreate, objectType, handle)
	event.Owner = owner
	return event
}

// Open is Create for a call that hands out a live object again. It then emits a
// retain, and returns nil.
func (t *Table) Open(out *apis.Emitter, objectType events.TypeID, handle, owner uint64) *events.Event {
	if t.Retain(out, objectType, handle) {
		return nil
	}
	return t.Create(out, objectType, handle, owner)
}

// Retain adds a reference, and reports whether the object is known.
func (t *Table) Retain(out *apis.Emitter, objectType events.TypeID, handle uint64) bool {
	o := t.objects[key{objectType, handle}]
	if o != nil {
		o.references++
		out.Emit(events.OpRetain, objectType, handle)
	}
	return o != nil
}

// Release takes both reports of a call that drops a reference to Values[0].
func (t *Table) Release(call *apis.Call, out *apis.Emitter, objectType events.TypeID) {
	latest := t.latest.Of(call.Thread)
	if call.Returned {
		if o := latest.object; o != nil {
			o.references++
			t.objects[o.key] = o
			out.Emit(events.OpUndoRelease, o.objectType, o.handle)
		}
		*latest = released{}
		return
	}
	*latest = released{}
	if o := t.objects[key{objectType, call.Values[0]}]; o != nil && o.references > 0 {
		o.references--
		t.forgetIfDead(o)
		latest.object = o
		out.Emit(events.OpRelease, objectType, o.handle)
	}
}

// DropOwned frees all of an owner's objects, whether this table knows them or not.
func (t *Table) DropOwned(out *apis.Emitter, owner uint64) {
	maps.DeleteFunc(t.objects, func(_ key, o *object) bool { return o.owner == owner })
	maps.DeleteFunc(t.mappings, func(_ uint64, m mapping) bool { return m.owner == owner })
	out.Emit(events.OpDropOwned, 0, 0).Owner = owner
}

func (t *Table) forgetIfDead(o *object) {
	if o.references == 0 && o.mappings == 0 && t.objects[o.key] == o {
		delete(t.objects, o.key)
	}
}

// ReleaseOnly takes the reports of a call that frees Values[0], an object with one
// reference, which therefore needs no Table.
func ReleaseOnly(call *apis.Call, out *apis.Emitter, objectType events.TypeID) {
	switch handle := call.Values[0]; {
	case handle == 0:
	case !call.Returned:
		out.Emit(events.OpRelease, objectType, handle)
	case call.Failed:
		out.Emit(events.OpUndoRelease, objectType, handle)
	}
}
