package drivers

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

var (
	drmVendors  = map[string]uint16{"amdgpu": hardware.VendorAMD, "i915": hardware.VendorIntel, "xe": hardware.VendorIntel}
	cardPattern = regexp.MustCompile(`^card\d+$`)
)

// drm reads AMD's and Intel's drivers through sysfs and fdinfo.
type drm struct {
	root    string
	cards   map[string]drmCard // by name in /sys/class/drm; zero for other drivers'
	clients *clientScanner
}

type drmCard struct {
	hardware.Device
	name string
	// sharesMemory marks an APU, which allocates in the machine's memory (GTT) beside its own.
	sharesMemory bool
}

func newDRM(root string) *drm {
	return &drm{root: root, cards: map[string]drmCard{}, clients: newClientScanner(filepath.Join(root, "proc"))}
}

func (d *drm) cardNames() []string {
	names := listNames(filepath.Join(d.root, "sys/class/drm"))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !cardPattern.MatchString(name) })
}

func (d *drm) attribute(card, name string) string {
	return filepath.Join(d.root, "sys/class/drm", card, "device", name)
}

// locate returns the zero value for a card that is not ours to read.
func (d *drm) locate(card string) hardware.Device {
	uevent := readFields(d.attribute(card, "uevent"), "=")
	vendor, address := drmVendors[uevent["DRIVER"]], uevent["PCI_SLOT_NAME"]
	if vendor == 0 || address == "" {
		return hardware.Device{}
	}
	return hardware.Device{Key: pciKey(address), Vendor: vendor, PCI: address}
}

func (d *drm) describe(name string) drmCard {
	card := drmCard{Device: d.locate(name), name: name}
	if card.Key == "" {
		return card
	}
	card.sharesMemory = d.isAPU(card)
	if total := d.memory(card, "total"); total != nil {
		card.TotalBytes = *total
	}
	if card.Name = readText(d.attribute(name, "product_name")); card.Name == "" {
		card.Name = pciName(d.root, readFields(d.attribute(name, "uevent"), "=")["PCI_ID"])
	}
	return card
}

// isAPU knows one by compute being offered more memory than the card has of its own.
func (d *drm) isAPU(card drmCard) bool {
	own := readNumber(d.attribute(card.name, "mem_info_vram_total"))
	if own == nil {
		return false
	}
	return slices.ContainsFunc(kfdNodes(d.root, d.isPresent), func(node kfdNode) bool {
		return node.pci == card.PCI && node.memoryBytes() > *own
	})
}

func (d *drm) isPresent(pci string) bool {
	return slices.ContainsFunc(d.list(), func(card hardware.Device) bool { return card.PCI == pci })
}

// memory reads a card's "total" or "used".
func (d *drm) memory(card drmCard, figure string) *uint64 {
	bytes := readNumber(d.attribute(card.name, "mem_info_vram_"+figure))
	if card.sharesMemory {
		return plus(bytes, readNumber(d.attribute(card.name, "mem_info_gtt_"+figure)))
	}
	return bytes
}

func (d *drm) list() (found []hardware.Device) {
	for _, card := range d.cardNames() {
		if located := d.locate(card); located.Key != "" {
			found = append(found, located)
		}
	}
	return found
}

func (d *drm) identify() (found []hardware.Device) {
	for _, card := range d.ownCards() {
		found = append(found, card.Device)
	}
	return found
}

func (d *drm) ownCards() (cards []drmCard) {
	names := d.cardNames()
	maps.DeleteFunc(d.cards, func(name string, _ drmCard) bool { return !slices.Contains(names, name) })
	for _, name := range names {
		if _, known := d.cards[name]; !known {
			d.cards[name] = d.describe(name)
		}
		if card := d.cards[name]; card.Key != "" {
			cards = append(cards, card)
		}
	}
	return cards
}

// holding names what one process holds on the device at one PCI address.
type holding struct {
	pid int
	pci string
}

func (d *drm) poll() (sample Sample) {
	cards := d.ownCards()
	if len(cards) == 0 {
		return sample
	}
	byPCI := map[string]drmCard{}
	for _, card := range cards {
		byPCI[card.PCI] = card
	}
	held := d.clients.holdings(func(pci string) bool { return byPCI[pci].sharesMemory })
	computing := kfdHoldings(d.root, func(pci string) bool { return byPCI[pci].Key != "" })
	for key, bytes := range computing {
		// The two may count the same buffers, so they are never added.
		held[key] = use{bytes: larger(held[key].bytes, bytes), utilisation: held[key].utilisation}
	}
	for _, card := range cards {
		device := DeviceUse{Device: card.Device, UsedBytes: d.memory(card, "used")}
		if d.canRead(card, held, computing) {
			device.Sensors = d.sensors(card)
		}
		for key, use := range held {
			if key.pci != card.PCI {
				continue
			}
			if computing[key] != nil && !isAtWork(use.utilisation) {
				// ROCm's queues pass by the counters of engines: only an idle card shows that they are idle.
				use.utilisation = idleOrUnknown(device.Utilisation)
			}
			sample.Holders = append(sample.Holders, Holder{PID: key.pid, DeviceKey: card.Key, Bytes: use.bytes, Utilisation: use.utilisation})
		}
		sample.Devices = append(sample.Devices, device)
	}
	slices.SortFunc(sample.Holders, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), cmp.Compare(a.DeviceKey, b.DeviceKey))
	})
	return sample
}

func (*drm) close() {}
