package vulkan

import (
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
)

func TestARequestAboveTheLimitForOneAllocationIsTooLarge(t *testing.T) {
	const physical, device, limit, outOfDeviceMemory = 5, 6, 4 << 30, 1<<32 - 2
	for _, source := range []int{valueLimit, valueVulkan11Limit} {
		p, answer := apistest.Start(t, API, apistest.Machine{}), make([]uint64, valueVulkan11Limit+1)
		answer[0], answer[source], p.Text = physical, limit, strings.Repeat("\x00", extensionHeader+propertiesBytes)
		p.Call("vkGetPhysicalDeviceProperties2", answer...)
		p.Call("vkGetPhysicalDeviceProperties2", physical) // without the extension
		p.Call("vkCreateDevice", device, physical)
		p.Begin("vkAllocateMemory", device, 0, limit+1)(outOfDeviceMemory)
		expect.Equal(t, "above it", p.LastCause(), &events.Failure{TooLarge: true, Limit: limit})
		p.Begin("vkAllocateMemory", device, 0, limit)(outOfDeviceMemory)
		expect.Equal(t, "at it", p.LastCause(), &events.Failure{OutOfMemory: true})
	}
}
