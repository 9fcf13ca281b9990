package opencl

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// mapping is one map of a buffer. The same pointer can be handed out several times,
// so the ledger knows mappings by serial numbers.
type mapping struct{ serial, pointer uint64 }

// maxMappings bounds the search at an unmap. A buffer that is mapped more often is
// still held by the earlier mappings.
const maxMappings = 4096

func (t *translator) mapBuffer(call *apis.Call, out *apis.Emitter) {
	if call.Failed {
		t.commandFailed(Status(call.Values[valueMapError]), t.queueDevice(call.Values[valueQueue]), out)
		return
	}
	buffer := call.Values[valueMapped]
	if open, _ := t.mappings.Get(buffer); len(open) < maxMappings && !t.freesMapped(call.Values[valueQueue]) {
		t.mapped++
		made := mapping{serial: t.mapped}
		if call.Returned {
			made.pointer = call.Result
		}
		t.mappings.Put(buffer, append(open, made))
		emitChild(out, typeMapping, made.serial, typeMem, buffer)
	}
	t.enqueued(call, blobHandles(call), out)
}

// unmapped is what a thread's running unmap has ended, in case that fails.
type unmapped struct {
	mapping
	waitList []uint64
}

func (t *translator) unmapBuffer(call *apis.Call, out *apis.Emitter) {
	buffer, latest := call.Values[valueUnmapped], t.unmapping.Of(call.Thread)
	open, _ := t.mappings.Get(buffer)
	if !call.Returned {
		*latest = unmapped{waitList: blobHandles(call)}
		pointer := call.Values[valueUnmappedPointer]
		if i := slices.IndexFunc(open, func(m mapping) bool { return m.pointer == pointer || m.pointer == 0 }); i >= 0 {
			latest.mapping = open[i]
			t.setMappings(buffer, slices.Delete(open, i, i+1))
			out.Emit(events.OpRelease, typeMapping, latest.serial)
		}
		if !call.Unfollowed {
			return
		}
	}
	if !call.Failed {
		t.enqueued(call, latest.waitList, out)
		return
	}
	if latest.serial != 0 {
		t.setMappings(buffer, append(open, latest.mapping))
		out.Emit(events.OpUndoRelease, typeMapping, latest.serial)
	}
	t.commandFailed(Status(call.Result), t.queueDevice(call.Values[valueQueue]), out)
}

func (t *translator) setMappings(buffer uint64, open []mapping) {
	if len(open) == 0 {
		t.mappings.Delete(buffer)
	} else {
		t.mappings.Put(buffer, open)
	}
}
