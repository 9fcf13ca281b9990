package cuda

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// machine is NVIDIA's hardware, in the order of its PCI addresses. A card that is
// split into partitions is listed as those.
type machine []hardware.Device

func newMachine(present []hardware.Device) machine {
	m := machine(present).where(func(h hardware.Device) bool { return h.Vendor == hardware.VendorNVIDIA })
	slices.SortStableFunc(m, func(a, b hardware.Device) int { return cmp.Compare(a.PCI, b.PCI) })
	return m
}

func (m machine) where(keep func(hardware.Device) bool) machine {
	return slices.DeleteFunc(slices.Clone(m), func(h hardware.Device) bool { return !keep(h) })
}

func (m machine) hasPartitions() bool {
	return slices.ContainsFunc(m, func(h hardware.Device) bool { return strings.HasPrefix(h.UUID, "MIG-") })
}

// keyFor returns the key of a device whose UUID or PCI address is known, or "" if
// those are of a whole card and it may be any of its partitions.
func (m machine) keyFor(dev *device) string {
	matches := m.where(func(h hardware.Device) bool { return h.UUID == "GPU-"+dev.uuid || h.UUID == "MIG-"+dev.uuid })
	if len(matches) == 0 && dev.pci != "" {
		matches = m.where(func(h hardware.Device) bool { return h.PCI == dev.pci })
	}
	switch {
	case len(matches) == 1:
		return matches[0].Key
	case len(m) == 1 && (m.hasPartitions() || m[0].UUID == "" && dev.pci == ""):
		return m[0].Key
	case m.hasPartitions():
		return ""
	case dev.pci != "":
		return "pci:" + dev.pci
	}
	return "uuid:GPU-" + dev.uuid
}

// selected applies CUDA_VISIBLE_DEVICES. It returns nil where that depends on the
// default order, fastest first, which only the driver knows unless all are alike.
func (m machine) selected(selection string, byAddress bool) machine {
	alike := !slices.ContainsFunc(m, func(h hardware.Device) bool { return h.Name == "" || h.Name != m[0].Name })
	ordered := (byAddress || alike) && !m.hasPartitions()
	if selection == "" && ordered {
		return m
	}
	var visible machine
	for entry := range strings.SplitSeq(selection, ",") {
		entry = strings.TrimSpace(entry)
		named := m.where(func(h hardware.Device) bool { return len(entry) > len("GPU-") && strings.HasPrefix(h.UUID, entry) })
		index, err := strconv.Atoi(entry)
		switch {
		case len(named) == 1:
			visible = append(visible, named[0])
		case err != nil || index < 0 || index >= len(m):
			return visible // the driver too stops at the first entry that names nothing
		case !ordered:
			return nil
		default:
			visible = append(visible, m[index])
		}
	}
	return visible
}
