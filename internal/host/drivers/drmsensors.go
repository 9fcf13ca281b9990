package drivers

import "path/filepath"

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
		// hwmon gives thousandths of a degree, and microwatts.
		thousandth := func(name string) *uint64 {
			if reading := readNumber(filepath.Join(monitors, monitor, name)); reading != nil {
				return new(*reading / 1000)
			}
			return nil
		}
		sensors.Celsius = thousandth("temp1_input")
		if sensors.Milliwatts = thousandth("power1_average"); sensors.Milliwatts == nil {
			sensors.Milliwatts = thousandth("power1_input")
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
