package refcount

import (
	"cmp"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

type mapping struct {
	address, size, owner uint64
	storage              *object // nil if it is older than the trace
}

// Import records a handle to virtual memory that was made elsewhere. No call gives
// its size, so its bytes are counted as they are mapped.
func (t *Table) Import(out *apis.Emitter, handle, owner uint64) {
	if t.Open(out, t.storageType, handle, owner) == nil {
		return
	}
	if o := t.objects[key{t.storageType, handle}]; o != nil {
		o.imported = true
	}
}

// Map records a mapping, which keeps its storage alive.
func (t *Table) Map(out *apis.Emitter, address, size, offset, handle, owner uint64) {
	if len(t.mappings) >= maxEntries {
		out.Gap(events.GapTableFull, "more than a million virtual-memory mappings")
		return
	}
	m := mapping{address, size, owner, t.objects[key{t.storageType, handle}]}
	t.insert(m)
	event := out.Emit(events.OpCreate, t.mappingType, address)
	event.Size, event.Offset, event.Owner = size, offset, owner
	if m.storage != nil {
		event.Parent, event.ParentType = handle, t.storageType
		if m.storage.imported {
			event.Kind = events.KindImported
		}
	}
}

// Unmap takes both reports of a call that drops every mapping in the Values[1]
// bytes at Values[0].
func (t *Table) Unmap(call *apis.Call, out *apis.Emitter) {
	latest := t.latest.Of(call.Thread)
	if call.Returned {
		for _, m := range slices.Backward(latest.mappings) {
			t.insert(m)
			out.Emit(events.OpUndoRelease, t.mappingType, m.address)
		}
		*latest = released{}
		return
	}
	*latest = released{mappings: t.within(call.Values[0], call.Values[1])}
	for _, m := range latest.mappings {
		t.remove(m)
		out.Emit(events.OpRelease, t.mappingType, m.address)
	}
}

func (t *Table) insert(m mapping) {
	if stale, ok := t.mappings[m.address]; ok {
		t.remove(stale)
	}
	t.mappings[m.address] = m
	if m.storage != nil {
		m.storage.mappings++
		t.objects[m.storage.key] = m.storage
	}
}

func (t *Table) remove(m mapping) {
	delete(t.mappings, m.address)
	if m.storage != nil {
		m.storage.mappings--
		t.forgetIfDead(m.storage)
	}
}

// within returns the mappings that start in a range, in order. They nearly always
// tile it, and then no search is needed.
func (t *Table) within(start, size uint64) []mapping {
	var found []mapping
	for covered := uint64(0); covered < size; {
		m := t.mappings[start+covered]
		if m.size == 0 || m.size > size-covered {
			return t.search(start, size)
		}
		found = append(found, m)
		covered += m.size
	}
	return found
}

func (t *Table) search(start, size uint64) []mapping {
	var found []mapping
	for address, m := range t.mappings {
		if address >= start && address-start < size {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b mapping) int { return cmp.Compare(a.address, b.address) })
	return found
}
