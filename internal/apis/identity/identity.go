// Package identity gives a device the same identity in every process and API, from
// whatever a program has happened to ask its runtime.
package identity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// Facts are a runtime's answers about one device. Those not known are zero.
type Facts struct {
	Name       string
	TotalBytes uint64
	UUID       string // as FormatUUID writes it
	PCI        string // as FormatPCI writes it
	Bus        string // ":17:", where no more of the address is known
}

// FormatUUID writes 16 bytes as 8-4-4-4-12 hexadecimal digits.
func FormatUUID(b []byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

// FormatPCI writes an address as sysfs does.
func FormatPCI(domain, bus, slot, function uint32) string {
	return fmt.Sprintf("%04x:%02x:%02x.%x", domain, bus, slot, function)
}

// HardwareOf lists one vendor's devices or, for vendor 0, all.
func HardwareOf(process apis.Process, vendor uint16) []hardware.Device {
	return slices.DeleteFunc(slices.Clone(process.Hardware()), func(h hardware.Device) bool {
		return vendor != 0 && h.Vendor != vendor
	})
}

// Named identifies a device that no driver reports, such as a CPU.
func Named(process apis.Process, name string, totalBytes uint64) events.DeviceID {
	if name == "" {
		return 0
	}
	return process.Device("name:"+name, name, totalBytes)
}

// Find looks for a device among those that the drivers report. vendor is 0 unless the
// device is known to be a GPU of that maker. Find returns 0 rather than choose between
// several devices, or give one of them a second identity.
func Find(process apis.Process, vendor uint16, d Facts) events.DeviceID {
	candidates := HardwareOf(process, vendor)
	for _, matches := range []func(hardware.Device) bool{
		func(h hardware.Device) bool { return d.UUID != "" && strings.HasSuffix(h.UUID, d.UUID) },
		func(h hardware.Device) bool { return d.PCI != "" && h.PCI == d.PCI },
		func(h hardware.Device) bool { return d.PCI == "" && d.Bus != "" && strings.Contains(h.PCI, d.Bus) },
		func(h hardware.Device) bool { return d.PCI == "" && d.Name != "" && h.Name == d.Name },
		// A vendor's sole device needs no evidence. A partition has no address to rule it out.
		func(h hardware.Device) bool { return vendor != 0 && (d.PCI == "" || h.PCI == "") },
	} {
		found := slices.DeleteFunc(slices.Clone(candidates), func(h hardware.Device) bool { return !matches(h) })
		if len(found) == 1 {
			return process.Device(found[0].Key, cmp.Or(found[0].Name, d.Name), cmp.Or(found[0].TotalBytes, d.TotalBytes))
		}
		if len(found) > 1 {
			return 0
		}
	}
	if d.PCI != "" {
		return process.Device("pci:"+d.PCI, d.Name, d.TotalBytes)
	}
	return Named(process, d.Name, d.TotalBytes)
}

// retryInterval is the number of calls after which an unidentified device is looked
// for again, as the drivers may have answered in the meantime.
const retryInterval = 64

// Cache spares most calls the search for their device. The zero value searches at once.
type Cache struct {
	id      events.DeviceID
	retryIn int
}

// Get returns what find returned, or calls it.
func (c *Cache) Get(find func() events.DeviceID) events.DeviceID {
	if c.id == 0 {
		if c.retryIn--; c.retryIn < 0 {
			c.id, c.retryIn = find(), retryInterval
		}
	}
	return c.id
}

// RetrySoon is for when more has been learnt. A device keeps an identity that it has.
func (c *Cache) RetrySoon() { c.retryIn = 0 }
