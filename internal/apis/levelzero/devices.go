package levelzero

import (
	"bytes"
	"encoding/binary"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/identity"
	"github.com/gpumemtop/gpumemtop/internal/apis/recent"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// ze_device_properties_t.
const (
	offsetType          = 16
	offsetMaxAllocation = 40
	offsetName          = 112
	propertiesBytes     = offsetName + 256

	deviceTypeGPU = 1
)

// device is what a program has asked about a ze_device_handle_t.
type device struct {
	identity.Facts
	notGPU        bool
	maxAllocation uint64
	found         identity.Cache
}

type devices struct {
	process apis.Process
	known   recent.Map[*device]
}

func (d *devices) get(handle uint64) *device {
	found, known := d.known.Get(handle)
	if !known {
		found = &device{}
		d.known.Put(handle, found)
	}
	return found
}

func (d *devices) learn(call *apis.Call) {
	if call.Failed {
		return
	}
	dev, v := d.get(call.Values[0]), call.Values
	switch answer := call.Blob; {
	case call.Hook.Op == opAddress && call.Unread == 0:
		dev.PCI = identity.FormatPCI(uint32(v[1]), uint32(v[1]>>32), uint32(v[2]), uint32(v[2]>>32))
	case call.Hook.Op == opProperties && len(answer) == propertiesBytes:
		name, _, _ := bytes.Cut(answer[offsetName:], []byte{0})
		dev.Name, dev.notGPU = string(name), binary.LittleEndian.Uint32(answer[offsetType:]) != deviceTypeGPU
		dev.maxAllocation = binary.LittleEndian.Uint64(answer[offsetMaxAllocation:])
	}
	dev.found = identity.Cache{}
}

// identify also returns the most that one object on the device may have, or 0.
func (d *devices) identify(handle uint64) (events.DeviceID, uint64) {
	dev := d.get(handle)
	return dev.found.Get(func() events.DeviceID {
		if dev.notGPU {
			return identity.Named(d.process, dev.Name, 0)
		}
		return identity.Find(d.process, hardware.VendorIntel, dev.Facts)
	}), dev.maxAllocation
}

// Ordinal implements apis.Numberer. SYCL's numbers depend on its own selection, so only
// a machine's lone Intel GPU is certain.
func (d *devices) Ordinal(int) events.DeviceID {
	id, _ := d.identify(0)
	return id
}
