package snapshot

import (
	"time"

	"github.com/gpumemtop/gpumemtop/events"
)

// Device is one device. An unknown one has the key "unknown".
type Device struct {
	events.Device
	Memory      Usage
	MinutePeak  uint64  // the highest value in the last minute
	DriverBytes *uint64 // nil where no driver tells
	// Unowned is what the driver counts on the device beyond its processes.
	Unowned  *uint64
	Growth   float64        // bytes a minute, recently
	FullIn   *time.Duration // nil unless growth is steady and the capacity is known
	Timeline Timeline
	// Certainty and Gaps leave out the processes that are known to be elsewhere.
	Certainty     Certainty
	Gaps          []events.Gap
	LiveCertainty Certainty // as in the Snapshot
	// These are nil where the driver does not tell.
	Utilisation *uint8 // percent
	Celsius     *int32
	Milliwatts  *uint32
}

// FullAtRate returns how long the device's free memory lasts at a number of bytes
// a minute, or nil if its capacity is unknown or that is more than a year.
func (d *Device) FullAtRate(bytesPerMinute float64) *time.Duration {
	used := d.Memory.Outstanding
	if d.DriverBytes != nil {
		used = max(used, *d.DriverBytes)
	}
	const minutesInYear = 365 * 24 * 60
	minutes := float64(d.TotalBytes-min(used, d.TotalBytes)) / bytesPerMinute
	if d.TotalBytes == 0 || bytesPerMinute <= 0 || minutes > minutesInYear {
		return nil
	}
	return new(time.Duration(minutes * float64(time.Minute)))
}
