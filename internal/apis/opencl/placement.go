package opencl

import (
	"strings"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/identity"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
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
	cpu      bool // its memory is the host's
	// freesMapped marks a runtime that frees a buffer at its last release, though it is still mapped.
	// The specification leaves that open. PoCL and Intel's runtime for CPUs keep such a buffer.
	freesMapped bool
}

func (p placement) freeingMapped() placement {
	p.freesMapped = true
	return p
}

// Runtimes that have one device, which no driver reports, give it a fixed name:
// programs that ask for the name and those that do not then agree.
const (
	poclCPU  = "PoCL CPU"
	intelCPU = "Intel OpenCL CPU"
	oclgrind = "Oclgrind Simulator"
)

func (t *topology) locate(c *context) placement {
	var d device
	if !c.several {
		d, _ = t.devices.Get(c.device)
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
		return t.onCPU(oclgrind, d).freeingMapped()
	case strings.HasPrefix(library.name, "libamdocl64"):
		return t.among(hardware.VendorAMD, d, layered).freeingMapped()
	case strings.HasPrefix(library.name, "libnvidia-opencl"):
		return t.among(hardware.VendorNVIDIA, d, independent).freeingMapped()
	case strings.HasPrefix(library.name, "libigdrcl"):
		return t.among(hardware.VendorIntel, d, independent).freeingMapped()
	case strings.HasPrefix(library.name, "libintelocl"):
		return t.onCPU(intelCPU, d)
	case strings.HasPrefix(library.name, "libRusticlOpenCL"):
		// Its driver zink allocates through Vulkan, and must be asked for.
		if drivers, _ := t.process.Getenv("RUSTICL_ENABLE"); strings.Contains(drivers, "zink") {
			return t.among(d.gpuVendor(), d, undecided)
		}
	}
	place := t.among(d.gpuVendor(), d, independent)
	if library.name != "" {
		return place
	}
	mayBe := func(vendor uint16) bool {
		return d.vendor == vendor || d.vendor == 0 && d.class != deviceCPU && t.hasHardware(vendor)
	}
	switch {
	case mayBe(hardware.VendorAMD) && !library.inNoFile():
		place.layering = undecided
	case mayBe(hardware.VendorNVIDIA) && (library.inNoFile() || d.class&deviceGPU != 0):
		// NVIDIA's table is on the heap. Those of the other runtimes are in their files.
		place = t.among(hardware.VendorNVIDIA, d, independent).freeingMapped()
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

// locatePoCL tells PoCL's CPU driver from its back ends for GPUs. Only those
// for CUDA and Level Zero are known to allocate through functions that we trace.
func (t *topology) locatePoCL(d device) placement {
	drivers, known := t.process.Getenv("POCL_DEVICES")
	stackable := t.hasHardware(0)
	if drivers != "" {
		stackable = strings.Contains(drivers, "cuda") || strings.Contains(drivers, "hsa") ||
			strings.Contains(drivers, "level0") || strings.Contains(drivers, "vulkan")
	}
	// Left to itself, PoCL lists its CPU driver first.
	leads := d.first && known && drivers == ""
	switch {
	case d.class&deviceCPU != 0, isPoCLCPUName(d.Name), d.class == 0 && (leads || !stackable):
		return t.onCPU(poclCPU, d)
	case d.vendor == hardware.VendorNVIDIA, drivers == "cuda":
		return t.among(hardware.VendorNVIDIA, d, layered)
	case drivers == "level0":
		return t.among(hardware.VendorIntel, d, layered)
	case !stackable:
		return t.among(d.gpuVendor(), d, independent)
	}
	return t.among(d.gpuVendor(), d, undecided)
}

func isPoCLCPUName(name string) bool {
	driver, _, _ := strings.Cut(name, "-")
	return driver == "pthread" || driver == "basic" || driver == "cpu"
}

func (t *topology) onCPU(name string, d device) placement {
	return placement{device: identity.Named(t.process, name, d.TotalBytes), cpu: true}
}

// among places a device among those that the drivers report.
func (t *topology) among(vendor uint16, d device, how layering) placement {
	return placement{device: identity.Find(t.process, vendor, d.Facts), layering: how, cpu: d.class&deviceCPU != 0}
}

func (t *topology) hasHardware(vendor uint16) bool {
	return len(identity.HardwareOf(t.process, vendor)) > 0
}
