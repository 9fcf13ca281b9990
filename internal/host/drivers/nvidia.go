package drivers

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// nvidia asks NVML, and where that fails still names the devices from /proc.
type nvidia struct {
	gpusDir string
	library string
	named   []apis.Hardware
	session *nvmlSession
	tried   time.Time
}

func newNVIDIA(root, library string) *nvidia {
	return &nvidia{gpusDir: filepath.Join(root, "proc/driver/nvidia/gpus"), library: library}
}

func (n *nvidia) list() []apis.Hardware {
	var hardware []apis.Hardware
	for _, address := range slices.Sorted(slices.Values(listNames(n.gpusDir))) {
		hardware = append(hardware, apis.Hardware{Key: pciKey(address), Vendor: apis.VendorNVIDIA, PCI: address})
	}
	return hardware
}

func (n *nvidia) identify() []apis.Hardware {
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
