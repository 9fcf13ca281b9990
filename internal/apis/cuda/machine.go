package cuda

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// machine is NVIDIA's hardware, in the order of its PCI addresses.
type machine struct {
	all []apis.Hardware
	// usable leaves out the cards that are split into partitions.
	usable []apis.Hardware
}

func isPartition(h apis.Hardware) bool { return strings.HasPrefix(h.UUID, "MIG-") }

func newMachine(hardware []apis.Hardware) machine {
	all := where(hardware, func(h apis.Hardware) bool { return h.Vendor == apis.VendorNVIDIA })
	slices.SortStableFunc(all, func(a, b apis.Hardware) int { return cmp.Compare(a.PCI, b.PCI) })
	return machine{all, where(all, func(card apis.Hardware) bool {
		return isPartition(card) || !slices.ContainsFunc(all, func(h apis.Hardware) bool { return isPartition(h) && h.PCI == card.PCI })
	})}
}

// keyFor returns the key of a device whose UUID or PCI address is known, or "" if
// it is one of several partitions of a card.
func (m machine) keyFor(dev *device) string {
	pci := dev.pci
	for _, h := range m.all {
		if h.UUID == "MIG-"+dev.uuid {
			return h.Key
		}
		if h.UUID == "GPU-"+dev.uuid {
			pci = h.PCI
		}
	}
	if pci == "" {
		if len(m.all) == 1 && m.all[0].UUID == "" {
			return m.all[0].Key
		}
		return "uuid:GPU-" + dev.uuid
	}
	switch atAddress := where(m.usable, func(h apis.Hardware) bool { return h.PCI == pci }); len(atAddress) {
	case 0:
		return "pci:" + pci
	case 1:
		return atAddress[0].Key
	}
	return ""
}

// selected applies CUDA_VISIBLE_DEVICES. It returns nil where that depends on the
// default order, fastest first, which only the driver knows unless all are alike.
func (m machine) selected(selection string, byAddress bool) []apis.Hardware {
	alike := !slices.ContainsFunc(m.all, func(h apis.Hardware) bool { return h.Name == "" || h.Name != m.all[0].Name })
	ordered := (byAddress || alike) && !slices.ContainsFunc(m.all, isPartition)
	if selection == "" {
		if !ordered {
			return nil
		}
		return m.usable
	}
	var visible []apis.Hardware
	for entry := range strings.SplitSeq(selection, ",") {
		entry = strings.TrimSpace(entry)
		named := where(m.usable, func(h apis.Hardware) bool { return len(entry) > 4 && strings.HasPrefix(h.UUID, entry) })
		index, err := strconv.Atoi(entry)
		switch {
		case len(named) == 1:
			visible = append(visible, named[0])
		case err != nil || index < 0 || index >= len(m.usable):
			return visible // the driver too stops at the first entry that names nothing
		case !ordered:
			return nil
		default:
			visible = append(visible, m.usable[index])
		}
	}
	return visible
}

func where(hardware []apis.Hardware, keep func(apis.Hardware) bool) []apis.Hardware {
	return slices.DeleteFunc(slices.Clone(hardware), func(h apis.Hardware) bool { return !keep(h) })
}
