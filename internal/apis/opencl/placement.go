package opencl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// layering says whether a context takes its memory through another traced API.
type layering uint8

const (
	independent layering = iota
	layered
	undecided
)

type placement struct {
	device   events.DeviceID
	layering layering
}

// Runtimes that have one device, which no driver reports, give it a fixed name:
// programs that ask for the name and those that do not then agree.
const (
	poclCPU  = "PoCL CPU"
	oclgrind = "Oclgrind Simulator"
)

func (t *topology) locate(c *context) placement {
	var d device
	if !c.several {
		d, _ = t.devices.get(c.device)
	}
	if d.class == 0 && (c.class == deviceCPU || c.class == deviceGPU) {
		d.class = c.class
	}
	d.first = d.first || c.class == deviceDefault
	library := t.library(c.dispatch)
	switch {
	case strings.HasPrefix(library.name, "libpocl"):
		return t.locatePoCL(d)
	case strings.HasPrefix(library.name, "liboclgrind"):
		return placement{device: t.named(oclgrind, d)}
	case strings.HasPrefix(library.name, "libamdocl64"):
		return placement{t.identify(apis.VendorAMD, d), layered}
	case strings.HasPrefix(library.name, "libnvidia-opencl"):
		return placement{device: t.identify(apis.VendorNVIDIA, d)}
	case strings.HasPrefix(library.name, "libigdrcl"):
		return placement{device: t.identify(apis.VendorIntel, d)}
	}
	place := placement{device: t.identify(d.gpuVendor(), d)}
	if library.name != "" {
		return place
	}
	mayBe := func(vendor uint16) bool {
		return d.vendor == vendor || d.vendor == 0 && d.class != deviceCPU && len(t.hardwareOf(vendor)) > 0
	}
	switch {
	case mayBe(apis.VendorAMD) && !library.inNoFile():
		place.layering = undecided
	case mayBe(apis.VendorNVIDIA) && (library.inNoFile() || d.class&deviceGPU != 0):
		// NVIDIA's table is on the heap. Those of the other runtimes are in their files.
		place.device = t.identify(apis.VendorNVIDIA, d)
	}
	return place
}

// gpuVendor is 0 for a CPU, whose maker may make the machine's GPU too.
func (d device) gpuVendor() uint16 {
	if d.class&deviceGPU == 0 {
		return 0
	}
	return d.vendor
}

// locatePoCL tells PoCL's CPU driver from its back ends for GPUs. Only the one
// for CUDA is known to allocate through functions that we trace.
func (t *topology) locatePoCL(d device) placement {
	drivers, known := t.process.Getenv("POCL_DEVICES")
	stackable := len(t.hardwareOf(apis.VendorNVIDIA))+len(t.hardwareOf(apis.VendorAMD)) > 0
	if drivers != "" {
		stackable = strings.Contains(drivers, "cuda") || strings.Contains(drivers, "hsa")
	}
	// Left to itself, PoCL lists its CPU driver first.
	leads := d.first && known && drivers == ""
	switch {
	case d.class&deviceCPU != 0, isPoCLCPUName(d.name), d.class == 0 && (leads || !stackable):
		return placement{device: t.named(poclCPU, d)}
	case d.vendor == apis.VendorNVIDIA, drivers == "cuda":
		return placement{t.identify(apis.VendorNVIDIA, d), layered}
	case d.vendor == apis.VendorIntel, !stackable:
		return placement{device: t.identify(d.gpuVendor(), d)}
	}
	return placement{t.identify(d.gpuVendor(), d), undecided}
}

func isPoCLCPUName(name string) bool {
	driver, _, _ := strings.Cut(name, "-")
	return driver == "pthread" || driver == "basic" || driver == "cpu"
}

func (t *topology) named(name string, d device) events.DeviceID {
	return t.process.Device("name:"+name, name, d.totalBytes)
}

// hardwareOf lists one vendor's devices or, for vendor 0, all.
func (t *topology) hardwareOf(vendor uint16) []apis.Hardware {
	return slices.DeleteFunc(slices.Clone(t.process.Hardware()), func(h apis.Hardware) bool {
		return vendor != 0 && h.Vendor != vendor
	})
}

// identify finds a device among those that the drivers report. It returns 0 rather
// than choose between several, or give one of them a second identity.
func (t *topology) identify(vendor uint16, d device) events.DeviceID {
	candidates := t.hardwareOf(vendor)
	for _, matches := range []func(apis.Hardware) bool{
		func(h apis.Hardware) bool { return d.uuid != "" && strings.HasSuffix(h.UUID, d.uuid) },
		func(h apis.Hardware) bool { return d.pci != "" && h.PCI == d.pci },
		func(h apis.Hardware) bool { return d.pci == "" && d.bus != "" && strings.Contains(h.PCI, d.bus) },
		func(h apis.Hardware) bool { return d.pci == "" && d.name != "" && h.Name == d.name },
		// A vendor's sole device needs no evidence. A partition has no address to rule it out.
		func(h apis.Hardware) bool { return vendor != 0 && (d.pci == "" || h.PCI == "") },
	} {
		found := slices.DeleteFunc(slices.Clone(candidates), func(h apis.Hardware) bool { return !matches(h) })
		if len(found) == 1 {
			return t.process.Device(found[0].Key, cmp.Or(found[0].Name, d.name), cmp.Or(found[0].TotalBytes, d.totalBytes))
		}
		if len(found) > 1 {
			return 0
		}
	}
	switch {
	case d.pci != "":
		return t.process.Device("pci:"+d.pci, d.name, d.totalBytes)
	case d.name != "":
		return t.named(d.name, d)
	}
	return 0
}
