package tracer

import (
	"cmp"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// maxDevices bounds the names that programs can make up. Further ones are unknown.
const maxDevices = 1024

// devices numbers the devices of a trace.
type devices struct {
	hardware func() []apis.Hardware
	announce func(*events.Device)
	byKey    map[string]events.Device
}

func newDevices(hardware func() []apis.Hardware, announce func(*events.Device)) *devices {
	return &devices{hardware: hardware, announce: announce, byKey: map[string]events.Device{}}
}

func (d *devices) identify(key, name string, totalBytes uint64) events.DeviceID {
	known, isKnown := d.byKey[key]
	hardware := d.hardware()
	at := slices.IndexFunc(hardware, func(h apis.Hardware) bool { return h.Key == key })
	if !isKnown && at < 0 && len(d.byKey) >= maxDevices {
		return 0
	}
	if at >= 0 {
		name, totalBytes = cmp.Or(hardware[at].Name, name), cmp.Or(hardware[at].TotalBytes, totalBytes)
	}
	device := events.Device{
		ID: cmp.Or(known.ID, events.DeviceID(len(d.byKey)+1)), Key: key,
		Name: cmp.Or(name, known.Name), TotalBytes: cmp.Or(totalBytes, known.TotalBytes),
	}
	if device != known {
		d.byKey[key] = device
		d.announce(&device)
	}
	return device.ID
}
