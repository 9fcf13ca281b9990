package cuda

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/apis/identity"
)

// ordinal is a device's number in one process.
type ordinal int32

const unknownOrdinal ordinal = -1

const maxDevices = 1024

// device is what the process has been told about one of its devices.
type device struct {
	uuid, pci, name string // uuid has no prefix
	totalBytes      uint64
	found           identity.Cache
}

type devices struct {
	process apis.Process
	known   map[ordinal]*device
	count   int // as the process was told, or 0
}

func (d *devices) get(n ordinal) *device {
	if n < 0 || n >= maxDevices {
		n = unknownOrdinal
	}
	dev := d.known[n]
	if dev == nil {
		dev = &device{}
		d.known[n] = dev
	}
	return dev
}

func (d *devices) retrySoon() {
	for _, dev := range d.known {
		dev.found.RetrySoon()
	}
}

func (t *translator) noteDeviceCount(call *apis.Call, _ *apis.Emitter) {
	if count := int(call.Values[0]); count != t.devices.count {
		t.devices.count = count
		t.devices.retrySoon()
	}
}

func (t *translator) noteDevice(call *apis.Call, _ *apis.Emitter) {
	if call.Values[0] >= maxDevices || call.Unread != 0 {
		return
	}
	dev := t.devices.get(ordinal(call.Values[0]))
	switch operation(call.Hook.Op) {
	case opDeviceUUID:
		// Of a partition, the first version of the call gives the whole card's.
		if dev.uuid == "" || call.Hook.Symbol != "cuDeviceGetUuid" {
			dev.uuid = formatUUID(call.Values[1], call.Values[2])
		}
	case opDevicePCI:
		if address, ok := parsePCI(string(call.Blob)); ok {
			dev.pci = address
		}
	case opDeviceName:
		dev.name = string(call.Blob)
	case opDeviceTotal:
		dev.totalBytes = call.Values[1]
	}
	t.devices.retrySoon()
}

// Ordinal implements apis.Numberer.
func (t *translator) Ordinal(n int) events.DeviceID { return t.devices.identify(ordinal(n)) }

// identify returns 0 unless the evidence points to one device.
func (d *devices) identify(n ordinal) events.DeviceID {
	if n == unknownOrdinal && d.count == 1 {
		n = 0
	}
	dev := d.get(n)
	return dev.found.Get(func() events.DeviceID {
		if key := d.keyOf(n, dev); key != "" {
			return d.process.Device(key, dev.name, dev.totalBytes)
		}
		return 0
	})
}

// capacity returns 0 if it is not known.
func (d *devices) capacity(n ordinal) uint64 {
	dev := d.get(n)
	key := d.keyOf(n, dev)
	for _, card := range d.process.Hardware() {
		if card.Key == key {
			return cmp.Or(dev.totalBytes, card.TotalBytes)
		}
	}
	return dev.totalBytes
}

func (d *devices) keyOf(n ordinal, dev *device) string {
	m := newMachine(d.process.Hardware())
	if dev.uuid != "" || dev.pci != "" {
		return m.keyFor(dev)
	}
	if len(m) == 1 && d.count <= 1 {
		return m[0].Key
	}
	if visible := d.visible(m); n >= 0 && int(n) < len(visible) {
		return visible[n].Key
	}
	return ""
}

// visible lists the devices in the order that the process's environment gives them.
// The process may have changed that since it started, and a container may hide
// devices, so the list counts only if it agrees with all that the driver answered.
func (d *devices) visible(m machine) machine {
	selection, known := d.process.Getenv("CUDA_VISIBLE_DEVICES")
	if !known {
		return nil
	}
	order, _ := d.process.Getenv("CUDA_DEVICE_ORDER")
	visible := m.selected(selection, order == "PCI_BUS_ID")
	if len(visible) != d.count {
		return nil
	}
	for n, hardware := range visible {
		dev := d.get(ordinal(n))
		if (dev.uuid != "" || dev.pci != "") && m.keyFor(dev) != hardware.Key {
			return nil
		}
	}
	return visible
}

func formatUUID(first, second uint64) string {
	return identity.FormatUUID(binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, first), second))
}

// parsePCI writes an address as sysfs does.
func parsePCI(text string) (address string, ok bool) {
	var domain, bus, slot, function uint32
	if _, err := fmt.Sscanf(text, "%x:%x:%x.%x", &domain, &bus, &slot, &function); err != nil {
		return "", false
	}
	return identity.FormatPCI(domain, bus, slot, function), true
}
