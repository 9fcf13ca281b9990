package torch

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// Values of c10::DeviceType.
const (
	deviceCUDA = 1
	deviceHIP  = 6
	deviceXPU  = 12
)

// runtimesOf lists the APIs that may number a type of device. A build for AMD calls its
// devices CUDA too.
var runtimesOf = map[uint8][]string{
	deviceCUDA: {"cuda", "hsa"},
	deviceHIP:  {"hsa"},
	deviceXPU:  {"levelzero"},
}

var pool = apis.Pool{Name: poolName, Error: "torch.OutOfMemoryError", Block: typeBlock}

// cache is the allocator of one device.
type cache struct {
	// name is a c10::Device: the type in the low byte, and the index in the next.
	name            uint16
	device          events.DeviceID
	inUse, reserved uint64
	// strayed says that the blocks that we saw do not add up to the total.
	strayed bool
}

type translator struct {
	process  apis.Process
	runtimes apis.Runtimes
	caches   []*cache
}

func newTranslator(process apis.Process, runtimes apis.Runtimes) apis.Translator {
	return &translator{process: process, runtimes: runtimes}
}

func (t *translator) Translate(call *apis.Call, out *apis.Emitter) {
	if call.Hook.Op == opBackward {
		return
	}
	c := t.cacheOf(uint16(call.Values[0]))
	inUse, reserved, size := call.Values[1], call.Values[2], call.Values[3]
	if c.device == 0 {
		t.identify(c, call.Thread, call.Hook.Op == opUsage && inUse == size, out)
	}
	if call.Hook.Op == opOutOfMemory {
		c.inUse, c.reserved = inUse, reserved
		t.emitLevel(c.device, out)
		pool.Refuse(t.process, c.device, size, out)
		return
	}

	if address := call.Values[4]; int64(size) > 0 {
		block := out.Emit(events.OpCreate, typeBlock, address)
		block.Kind, block.Size, block.Device = events.KindDevice, size, c.device
	} else if size != 0 {
		out.Emit(events.OpRelease, typeBlock, address)
	}
	// Once a block is unknown to the ledger, any free may be that one's.
	c.strayed = c.strayed || c.inUse+size != inUse
	needsLevel := c.strayed || c.reserved != reserved
	c.inUse, c.reserved = inUse, reserved
	if needsLevel {
		t.emitLevel(c.device, out)
	}
}

func (t *translator) cacheOf(name uint16) *cache {
	for _, c := range t.caches {
		if c.name == name {
			return c
		}
	}
	t.caches = append(t.caches, &cache{name: name})
	return t.caches[len(t.caches)-1]
}

// identify looks for a cache's device. The first block of a cache lies in the segment
// that its thread has just taken, which tells the device whatever the numbering.
func (t *translator) identify(c *cache, thread uint32, onlyBlock bool, out *apis.Emitter) {
	if kind, device := t.runtimes.LastStorage(thread); onlyBlock && c.reserved == 0 && kind == events.KindDevice {
		c.device = device
	}
	for _, api := range runtimesOf[uint8(c.name)] {
		if c.device == 0 {
			c.device = t.runtimes.Ordinal(api, int(int8(c.name>>8)))
		}
	}
	if c.device != 0 && c.reserved > 0 {
		// Until now it stood on the unknown device.
		c.strayed = true
		t.emitLevel(0, out)
	}
}

// emitLevel adds caches up, since several may stand on the unknown device.
func (t *translator) emitLevel(device events.DeviceID, out *apis.Emitter) {
	level := out.Emit(events.OpPoolLevel, typeBlock, 0)
	level.Device = device
	for _, c := range t.caches {
		if c.device == device {
			level.Size += c.inUse
			level.Offset += c.reserved
		}
	}
}
