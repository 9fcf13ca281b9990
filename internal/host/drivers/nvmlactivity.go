package drivers

import (
	"cmp"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

const (
	nvmlRates       = "nvmlDeviceGetUtilizationRates"
	nvmlTemperature = "nvmlDeviceGetTemperature"
	nvmlPower       = "nvmlDeviceGetPowerUsage"
	nvmlWork        = "nvmlDeviceGetProcessUtilization"
)

// nvmlReadings are the functions that we can do without.
var nvmlReadings = []string{nvmlRates, nvmlTemperature, nvmlPower, nvmlWork}

// nvmlActivity is what one device's samples of work have shown so far.
type nvmlActivity struct {
	seenUntil uint64 // in microseconds since 1970
	// lastToRun is the PID of the latest sample, or 0 before the first.
	lastToRun uint32
	// namesHolders says that work has been put down to one of the holders. Until then its PIDs
	// may be of another namespace, and a holder that it leaves out may be busy.
	namesHolders bool
}

func (s *nvmlSession) sensors(device *nvmlDevice) (sensors Sensors) {
	if s.has(nvmlRates) {
		if rates, result := device.handle.GetUtilizationRates(); result == nvml.SUCCESS {
			sensors.Utilisation = percent(uint64(rates.Gpu))
		}
	}
	if s.has(nvmlTemperature) {
		if celsius, result := device.handle.GetTemperature(nvml.TEMPERATURE_GPU); result == nvml.SUCCESS {
			sensors.Celsius = new(int32(celsius))
		}
	}
	if s.has(nvmlPower) {
		if milliwatts, result := device.handle.GetPowerUsage(); result == nvml.SUCCESS {
			sensors.Milliwatts = &milliwatts
		}
	}
	return sensors
}

// shareOut fills in the holders' utilisation. The driver puts the work of MPS's clients down to their server.
func (activity *nvmlActivity) shareOut(work map[int]uint32, told bool, whole *uint8, holders []Holder, mpsClients []int) {
	activity.namesHolders = activity.namesHolders || slices.ContainsFunc(holders, func(h Holder) bool { return work[h.PID] > 0 })
	for i := range holders {
		holder := &holders[i]
		switch {
		case work[holder.PID] > 0:
			holder.Utilisation = percent(uint64(work[holder.PID]))
		case told && activity.namesHolders && !slices.Contains(mpsClients, holder.PID):
			holder.Utilisation = percent(0)
		case len(work) == 0:
			holder.Utilisation = idleOrUnknown(whole)
		}
	}
}

// workByPID has those that were at work since the last call, each with its busiest engine.
func (s *nvmlSession) workByPID(device *nvmlDevice) (work map[int]uint32, told bool) {
	if !s.has(nvmlWork) {
		return nil, false
	}
	activity := &device.activity
	if activity.seenUntil == 0 {
		activity.seenUntil = uint64(time.Now().Add(-time.Second).UnixMicro())
	}
	samples, result := device.handle.GetProcessUtilization(activity.seenUntil)
	if result != nvml.SUCCESS {
		return nil, result == nvml.ERROR_NOT_FOUND
	}
	work = map[int]uint32{}
	slices.SortFunc(samples, func(a, b nvml.ProcessUtilizationSample) int { return cmp.Compare(a.TimeStamp, b.TimeStamp) })
	for _, sample := range samples {
		busiest := max(sample.SmUtil, sample.MemUtil, sample.EncUtil, sample.DecUtil)
		// The driver names whoever ran last, at 0%, for as long as nobody else runs. So a new name has worked, however little.
		if activity.lastToRun != 0 && activity.lastToRun != sample.Pid {
			busiest = max(busiest, 1)
		}
		if busiest > 0 {
			work[int(sample.Pid)] = max(work[int(sample.Pid)], busiest)
		}
		activity.seenUntil, activity.lastToRun = max(activity.seenUntil, sample.TimeStamp), sample.Pid
	}
	return work, true
}
