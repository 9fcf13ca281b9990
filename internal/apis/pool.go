package apis

import "github.com/gpumemtop/gpumemtop/events"

// Pool is a framework's cache of device memory.
type Pool struct {
	Name string
	// Error is what the framework calls its refusal of a request.
	Error string
	Block events.TypeID
}

// Refuse reports that the pool has given up on a request.
func (p Pool) Refuse(process Process, device events.DeviceID, size uint64, out *Emitter) {
	failure := Lack(p.Error, events.KindDevice, size, process.Capacity(device))
	failure.Pool = p.Name
	event := out.Emit(events.OpFail, p.Block, 0)
	event.Device, event.Size, event.Detail = device, size, failure
}
