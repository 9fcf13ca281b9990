package drivers

import (
	"regexp"
	"strconv"
	"strings"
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

// parseFdinfo reads the kernel's "DRM client usage stats". A client's memory is in
// the device's own regions or, for a device that has none, in the system's.
func parseFdinfo(text string) (client drmClient, bytes *uint64, ok bool) {
	fields := parseFields(text, ":")
	client = drmClient{pci: fields["drm-pdev"], id: fields["drm-client-id"]}
	if client.pci == "" || client.id == "" {
		return drmClient{}, nil, false
	}
	for _, regions := range []*regexp.Regexp{localRegion, systemRegion} {
		for _, prefix := range memoryKeys {
			if sum, found := sumRegions(fields, prefix, regions); found {
				return client, sum, true
			}
		}
	}
	return client, nil, true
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
