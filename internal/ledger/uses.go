package ledger

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/events"
)

// figure is a number of bytes that may be unknown.
type figure struct {
	bytes uint64
	known bool
}

func (f figure) pointer() *uint64 {
	if !f.known {
		return nil
	}
	return &f.bytes
}

// anyDevice stands for all devices together in a question about one: where the
// device is unknown, any may be meant.
const anyDevice events.DeviceID = 0

// uses are what someone else says that a process holds on each device.
type uses []deviceUse

type deviceUse struct {
	device events.DeviceID
	figure
}

func (u *uses) add(device events.DeviceID, amount figure) {
	i := slices.IndexFunc(*u, func(use deviceUse) bool { return use.device == device })
	if i < 0 {
		*u = append(*u, deviceUse{device, amount})
		return
	}
	use := &(*u)[i]
	use.figure = figure{use.bytes + amount.bytes, use.known && amount.known}
}

func (u uses) names(device events.DeviceID) bool {
	return slices.ContainsFunc(u, func(use deviceUse) bool { return device == anyDevice || use.device == device })
}

func (u uses) on(device events.DeviceID) figure {
	total := figure{known: u.names(device)}
	for _, use := range u {
		if device == anyDevice || use.device == device {
			total = figure{total.bytes + use.bytes, total.known && use.known}
		}
	}
	return total
}

func (b *Books) takeTotals(totals []events.DriverUse) {
	for _, p := range b.processes {
		p.told = nil
	}
	for _, use := range totals {
		if p := b.processByID[use.Process]; p != nil && !p.traced && !p.exited {
			p.told.add(b.knownDevice(use.Device), figure{use.Bytes, !use.Unknown})
		}
	}
}

// held is a process's memory on each device, by its calls or else as the stream has told.
func (p *process) held() (held uses) {
	if !p.traced {
		return p.told
	}
	for _, share := range p.byDevice {
		held = append(held, deviceUse{share.device, figure{share.usage.Outstanding, true}})
	}
	return held
}
