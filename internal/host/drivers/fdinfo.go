package drivers

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// drmClient is one open of a DRM device, however many descriptors share it.
type drmClient struct{ pci, id string }

var (
	localRegion  = regexp.MustCompile(`^(vram|local)\d*$`)
	systemRegion = regexp.MustCompile(`^(gtt|system)\d*$`)
	// In order of preference. The second is amdgpu's older name for the first.
	memoryKeys = []string{"drm-resident-", "drm-memory-", "drm-total-"}
	sizeShifts = map[string]int{"": 0, "KiB": 10, "MiB": 20, "GiB": 30}
)

// clientUse is what one client holds and has done.
type clientUse struct {
	// local is in the device's own regions and system in the machine's; each is nil if not known.
	local, system *uint64
	hasLocal      bool
	engines       map[string]engineTime
}

// engineTime is how long an engine has worked for a client: busy of total cycles or,
// where total is 0, busy nanoseconds.
type engineTime struct{ busy, total, capacity uint64 }

// bytes is a client's memory: in the device's own regions or, for a device that has none,
// in the system's. A device that shares the machine's memory counts both.
func (u clientUse) bytes(sharesMemory bool) *uint64 {
	switch {
	case sharesMemory:
		return plus(u.local, u.system)
	case u.hasLocal:
		return u.local
	}
	return u.system
}

// parseFdinfo reads the kernel's "DRM client usage stats".
func parseFdinfo(text string) (client drmClient, use clientUse, ok bool) {
	fields := parseFields(text, ":")
	client = drmClient{pci: fields["drm-pdev"], id: fields["drm-client-id"]}
	if client.pci == "" || client.id == "" {
		return drmClient{}, clientUse{}, false
	}
	use.local, use.hasLocal = memoryIn(fields, localRegion)
	use.system, _ = memoryIn(fields, systemRegion)
	use.engines = engineTimes(fields)
	return client, use, true
}

func memoryIn(fields map[string]string, regions *regexp.Regexp) (bytes *uint64, found bool) {
	for _, prefix := range memoryKeys {
		if sum, found := sumRegions(fields, prefix, regions); found {
			return sum, true
		}
	}
	return nil, false
}

func engineTimes(fields map[string]string) map[string]engineTime {
	number := func(key string) uint64 {
		value, _ := strconv.ParseUint(strings.TrimSuffix(fields[key], " ns"), 10, 64)
		return value
	}
	engines := map[string]engineTime{}
	for key := range fields {
		if name, found := strings.CutPrefix(key, "drm-total-cycles-"); found {
			engines[name] = engineTime{number("drm-cycles-" + name), number(key), number("drm-engine-capacity-" + name)}
		} else if name, found := strings.CutPrefix(key, "drm-engine-"); found && !strings.HasPrefix(name, "capacity-") {
			engines[name] = engineTime{number(key), 0, number("drm-engine-capacity-" + name)}
		}
	}
	return engines
}

// utilisation is that of the busiest engine between two readings, or nil if they name no engine.
func utilisation(before, after map[string]engineTime, elapsed time.Duration) *uint8 {
	if before == nil || len(after) == 0 {
		return nil
	}
	var busiest float64
	for name, now := range after {
		span := float64(elapsed)
		if now.total > 0 {
			span = float64(now.total) - float64(before[name].total)
		}
		if now.busy > before[name].busy && span > 0 {
			busiest = max(busiest, float64(now.busy-before[name].busy)/span/float64(max(now.capacity, 1)))
		}
	}
	return percent(uint64(math.Ceil(min(busiest, 1) * 100))) // any work at all is more than 0
}

// sumRegions gives nil if any of the sizes cannot be read.
func sumRegions(fields map[string]string, prefix string, regions *regexp.Regexp) (sum *uint64, found bool) {
	for key, value := range fields {
		if region, isMemory := strings.CutPrefix(key, prefix); isMemory && regions.MatchString(region) {
			size := parseSize(value)
			if size == nil {
				return nil, true
			}
			sum = plus(sum, size)
		}
	}
	return sum, sum != nil
}

func parseSize(text string) *uint64 {
	const sizeBits = 52 // so that no sum overflows
	digits, unit, _ := strings.Cut(text, " ")
	shift, known := sizeShifts[unit]
	number, err := strconv.ParseUint(digits, 10, sizeBits-shift)
	if err != nil || !known {
		return nil
	}
	return new(number << shift)
}
