package drivers

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/apis"
)

var (
	drmVendors  = map[string]uint16{"amdgpu": apis.VendorAMD, "i915": apis.VendorIntel, "xe": apis.VendorIntel}
	cardPattern = regexp.MustCompile(`^card\d+$`)
)

// drm reads AMD's and Intel's drivers through sysfs and fdinfo.
type drm struct {
	root    string
	cards   map[string]apis.Hardware // by name in /sys/class/drm; zero for other drivers'
	clients *clientScanner
}

func newDRM(root string) *drm {
	return &drm{root: root, cards: map[string]apis.Hardware{}, clients: newClientScanner(filepath.Join(root, "proc"))}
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
func (d *drm) locate(card string) apis.Hardware {
	uevent := readFields(d.attribute(card, "uevent"), "=")
	vendor, address := drmVendors[uevent["DRIVER"]], uevent["PCI_SLOT_NAME"]
	if vendor == 0 || address == "" {
		return apis.Hardware{}
	}
	return apis.Hardware{Key: pciKey(address), Vendor: vendor, PCI: address}
}

func (d *drm) describe(card string) apis.Hardware {
	hardware := d.locate(card)
	if hardware.Key == "" {
		return hardware
	}
	if total := readNumber(d.attribute(card, "mem_info_vram_total")); total != nil {
		hardware.TotalBytes = *total
	}
	if hardware.Name = readText(d.attribute(card, "product_name")); hardware.Name == "" {
		hardware.Name = pciName(d.root, readFields(d.attribute(card, "uevent"), "=")["PCI_ID"])
	}
	return hardware
}

func (d *drm) list() (hardware []apis.Hardware) {
	for _, card := range d.cardNames() {
		if located := d.locate(card); located.Key != "" {
			hardware = append(hardware, located)
		}
	}
	return hardware
}

func (d *drm) identify() (hardware []apis.Hardware) {
	for _, device := range d.devices() {
		hardware = append(hardware, device.Hardware)
	}
	return hardware
}

func (d *drm) devices() (devices []DeviceUse) {
	names := d.cardNames()
	maps.DeleteFunc(d.cards, func(card string, _ apis.Hardware) bool { return !slices.Contains(names, card) })
	for _, card := range names {
		if _, known := d.cards[card]; !known {
			d.cards[card] = d.describe(card)
		}
		if hardware := d.cards[card]; hardware.Key != "" {
			devices = append(devices, DeviceUse{Hardware: hardware, UsedBytes: readNumber(d.attribute(card, "mem_info_vram_used"))})
		}
	}
	return devices
}

// holding names what one process holds on the device at one PCI address.
type holding struct {
	pid int
	pci string
}

func (d *drm) poll() Sample {
	sample := Sample{Devices: d.devices()}
	if len(sample.Devices) == 0 {
		return sample
	}
	present := map[string]bool{}
	for _, device := range sample.Devices {
		present[device.PCI] = true
	}
	held := d.clients.holdings()
	// The two may count the same buffers, so they are never added.
	for key, bytes := range kfdHoldings(d.root, present) {
		held[key] = larger(held[key], bytes)
	}
	for key, bytes := range held {
		if present[key.pci] {
			sample.Holders = append(sample.Holders, Holder{PID: key.pid, DeviceKey: pciKey(key.pci), Bytes: bytes})
		}
	}
	slices.SortFunc(sample.Holders, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), cmp.Compare(a.DeviceKey, b.DeviceKey))
	})
	return sample
}

func (*drm) close() {}
