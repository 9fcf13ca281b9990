package drivers

import (
	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// PIDs lists the holders' processes.
func (s Sample) PIDs() []int {
	pids := make([]int, len(s.Holders))
	for i, holder := range s.Holders {
		pids[i] = holder.PID
	}
	return pids
}

// Detail is the sample as a stream has it. A holder whose process is 0 is left out.
func (s Sample) Detail(deviceID func(hardware.Device) events.DeviceID, processID func(pid int) events.ProcessID) *events.DriverSample {
	detail := &events.DriverSample{}
	add := func(use events.DriverUse, bytes *uint64) {
		if use.Unknown = bytes == nil; !use.Unknown {
			use.Bytes = *bytes
		}
		detail.Uses = append(detail.Uses, use)
	}
	for _, d := range s.Devices {
		add(events.DriverUse{
			Device: deviceID(d.Device), Utilisation: d.Utilisation, Celsius: d.Celsius, Milliwatts: d.Milliwatts,
		}, d.UsedBytes)
	}
	for _, h := range s.Holders {
		if process := processID(h.PID); process != 0 {
			add(events.DriverUse{Process: process, Device: deviceID(hardware.Device{Key: h.DeviceKey}), Utilisation: h.Utilisation}, h.Bytes)
		}
	}
	return detail
}
