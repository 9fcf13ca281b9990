package snapshot

import "time"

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
