package tracer

import (
	"cmp"
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// maxDevices bounds the names that programs can make up. Further ones are unknown.
const maxDevices = 1024

// devices numbers the devices of a trace.
type devices struct {
	hardware   func() []hardware.Device
	announce   func(*events.Device)
	byKey      map[string]events.Device
	capacities map[events.DeviceID]uint64
}

func newDevices(list func() []hardware.Device, announce func(*events.Device)) *devices {
	return &devices{hardware: list, announce: announce, byKey: map[string]events.Device{}, capacities: map[events.DeviceID]uint64{}}
}

func (d *devices) identifyHardware(card hardware.Device) events.DeviceID {
	return d.identify(card.Key, card.Name, card.TotalBytes)
}

func (d *devices) identify(key, name string, totalBytes uint64) events.DeviceID {
	known, isKnown := d.byKey[key]
	cards := d.hardware()
	at := slices.IndexFunc(cards, func(h hardware.Device) bool { return h.Key == key })
	if !isKnown && at < 0 && len(d.byKey) >= maxDevices {
		return 0
	}
	if at >= 0 {
		name, totalBytes = cmp.Or(cards[at].Name, name), cmp.Or(cards[at].TotalBytes, totalBytes)
	}
	device := events.Device{
		ID: cmp.Or(known.ID, events.DeviceID(len(d.byKey)+1)), Key: key,
		Name: cmp.Or(name, known.Name), TotalBytes: cmp.Or(totalBytes, known.TotalBytes),
	}
	if device != known {
		d.byKey[key], d.capacities[device.ID] = device, device.TotalBytes
		d.announce(&device)
	}
	return device.ID
}
