package cuda

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

const nodeTypeMemAlloc = 10

// capture names a stream that records a graph.
type capture struct {
	stream uint64
	thread uint32 // only for a thread's default stream
}

func captureOf(call *apis.Call) capture {
	if stream := call.Values[0]; stream > perThreadStream {
		return capture{stream: stream}
	}
	// The legacy stream cannot be captured.
	return capture{perThreadStream, call.Thread}
}

func (t *translator) beginCapture(call *apis.Call, _ *apis.Emitter) {
	var graph uint64
	if len(call.Values) > 1 {
		graph = call.Values[1]
	}
	remember(t.captures, captureOf(call), graph)
}

func (t *translator) endCapture(call *apis.Call, out *apis.Emitter) {
	// A capture that has gone wrong ends all the same, unless the wrong thread asks.
	if call.Failed && uint32(call.Result) == errorCaptureWrongThread {
		return
	}
	existing := t.captures[captureOf(call)]
	delete(t.captures, captureOf(call))
	if graph := call.Values[1]; !call.Failed && graph != 0 && graph != existing {
		out.Emit(events.OpCreate, typeGraph, graph)
	}
}

// mayBeCapturing is true of nearly every stream while one is captured: others join
// it by waiting for an event, a call too frequent to hook.
func (t *translator) mayBeCapturing(stream uint64) bool {
	return len(t.captures) > 0 && stream != legacyStream
}

func (t *translator) addGraphNode(call *apis.Call, out *apis.Emitter) {
	if alwaysAllocates := len(call.Values) == 0; alwaysAllocates || call.Values[0] == nodeTypeMemAlloc {
		markGraphMemory(out)
	}
}

// markGraphMemory stands in for an allocation that takes place only when its graph
// runs. Its free then names an unknown object, and changes nothing.
func markGraphMemory(out *apis.Emitter) {
	out.Gap(events.GapGraphMemory, "memory that CUDA graphs allocate as they run is not counted")
}
