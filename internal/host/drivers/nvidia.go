package drivers

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// nvidia asks NVML, and where that fails still names the devices from /proc.
type nvidia struct {
	gpusDir string
	library string
	named   []hardware.Device
	session *nvmlSession
	tried   time.Time
}

func newNVIDIA(root, library string) *nvidia {
	return &nvidia{gpusDir: filepath.Join(root, "proc/driver/nvidia/gpus"), library: library}
}

func (n *nvidia) list() []hardware.Device {
	var found []hardware.Device
	for _, address := range slices.Sorted(slices.Values(listNames(n.gpusDir))) {
		found = append(found, hardware.Device{Key: pciKey(address), Vendor: hardware.VendorNVIDIA, PCI: address})
	}
	return found
}

func (n *nvidia) identify() []hardware.Device {
	n.named = n.list()
	for i := range n.named {
		device := &n.named[i]
		information := readFields(filepath.Join(n.gpusDir, device.PCI, "information"), ":")
		// A GPU that has not been started yet is "Unknown", with a UUID of question marks.
		if model := information["Model"]; model != "Unknown" {
			device.Name = model
		}
		if uuid := information["GPU UUID"]; !strings.Contains(uuid, "?") {
			device.UUID = uuid
		}
	}
	return n.named
}

func (n *nvidia) poll() Sample {
	if n.session == nil {
		n.connect()
	}
	if n.session != nil {
		if sample := n.session.sample(); len(sample.Devices) > 0 {
			return sample
		}
	}
	return withoutFigures(n.named)
}

// connect tries again now and then, since at boot the driver may come after us.
func (n *nvidia) connect() {
	if !n.tried.IsZero() && (time.Since(n.tried) < absentInterval || len(n.identify()) == 0) {
		return
	}
	n.tried = time.Now()
	n.session, _ = openNVML(n.library) // Survey gives the reason
}

func (n *nvidia) close() {
	if n.session != nil {
		n.session.close()
	}
}
