package drivers

import (
	"cmp"
	"path/filepath"
)

// canRead is false where reading its sensors would wake a card, or keep it from falling asleep.
func (d *drm) canRead(card drmCard, held map[holding]use, computing map[holding]*uint64) bool {
	if readText(d.attribute(card.name, "power/control")) != "auto" {
		return true
	}
	for key, use := range held {
		if key.pci == card.PCI && (isAtWork(use.utilisation) || computing[key] != nil) {
			return true
		}
	}
	return false
}

func (d *drm) sensors(card drmCard) (sensors Sensors) {
	if busy := readNumber(d.attribute(card.name, "gpu_busy_percent")); busy != nil {
		sensors.Utilisation = percent(*busy)
	}
	monitors := d.attribute(card.name, "hwmon")
	for _, monitor := range listNames(monitors) {
		read := func(name string) *uint64 { return readNumber(filepath.Join(monitors, monitor, name)) }
		if millidegrees := read("temp1_input"); millidegrees != nil {
			sensors.Celsius = new(int32(*millidegrees / 1000))
		}
		if microwatts := cmp.Or(read("power1_average"), read("power1_input")); microwatts != nil {
			sensors.Milliwatts = new(uint32(*microwatts / 1000))
		}
	}
	return sensors
}

func isAtWork(utilisation *uint8) bool { return utilisation != nil && *utilisation > 0 }

// idleOrUnknown is what a device's utilisation alone says of one of its processes.
func idleOrUnknown(device *uint8) *uint8 {
	if isAtWork(device) {
		return nil
	}
	return device
}
