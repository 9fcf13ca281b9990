// Package hardware names GPUs as their drivers do, for code that must not load a driver.
package hardware

// PCI vendor identifiers.
const (
	VendorAMD    = 0x1002
	VendorIntel  = 0x8086
	VendorNVIDIA = 0x10de
)

// Device is a device as its driver reports it.
type Device struct {
	Key        string // as in events.Device
	Name       string
	TotalBytes uint64
	Vendor     uint16
	PCI        string // "0000:17:00.0"
	UUID       string // as NVML writes it: "GPU-…" or "MIG-…"
}
