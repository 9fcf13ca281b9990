package cuda

import (
	"strings"
	"testing"

	"github.com/gpumemtop/gpumemtop/internal/apis/apistest"
	"github.com/gpumemtop/gpumemtop/internal/dev/testrig/expect"
	"github.com/gpumemtop/gpumemtop/internal/host/hardware"
)

// card makes hardware whose key, bus and UUID all repeat one hexadecimal digit.
func card(digit, name string) hardware.Device {
	return hardware.Device{Key: digit, Name: name, Vendor: hardware.VendorNVIDIA, PCI: "0000:" + digit + digit + ":00.0",
		UUID: "GPU-" + uuidOf(digit)}
}

func partition(digit string) hardware.Device {
	return hardware.Device{Key: digit, Vendor: hardware.VendorNVIDIA, UUID: "MIG-" + uuidOf(digit)}
}

func uuidOf(digit string) string {
	return strings.ReplaceAll("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "x", digit)
}

func TestIdentityOfDeviceZero(t *testing.T) {
	const everyDigit = 0x1111111111111111
	alike := []hardware.Device{card("c", "H100"), card("a", "H100"), card("b", "H100")}
	mixed := []hardware.Device{card("a", "T400"), card("b", "H100")}
	for name, test := range map[string]struct {
		hardware       []hardware.Device
		visible, order string
		count          uint64
		uuids          map[uint64]uint64 // the digit that each ordinal was told
		pci            string
		want           string
	}{
		"the only one": {hardware: []hardware.Device{card("a", "H100"), {Key: "amd", Vendor: hardware.VendorAMD}},
			want: "a"},
		"no evidence":               {hardware: alike, visible: "1", want: "unknown"},
		"a UUID beats the variable": {hardware: alike, visible: "1", count: 1, uuids: map[uint64]uint64{0: 0xc}, want: "c"},
		"an address":                {hardware: alike, pci: "00000000:BB:00.0", want: "b"},
		"all visible":               {hardware: alike, count: 3, want: "a"},
		"by number":                 {hardware: alike, visible: "2, 0", count: 2, want: "c"},
		"a list that ends early":    {hardware: alike, visible: "1,-1,0", count: 1, want: "b"},
		"by part of a UUID":         {hardware: mixed, visible: "GPU-bbb", count: 1, want: "b"},
		"fastest first":             {hardware: mixed, count: 2, want: "unknown"},
		"in bus order":              {hardware: mixed, visible: "1", order: "PCI_BUS_ID", count: 1, want: "b"},
		"hidden later":              {hardware: alike, count: 1, want: "unknown"},
		"reordered later":           {hardware: alike, count: 3, uuids: map[uint64]uint64{1: 0xa}, want: "unknown"},
		"a partition": {hardware: []hardware.Device{partition("d"), partition("e")},
			uuids: map[uint64]uint64{0: 0xe}, want: "e"},
		"the card of partitions": {hardware: []hardware.Device{partition("d"), partition("e")}, pci: "0000:aa:00.0",
			want: "unknown"},
		"unlisted, by address": {pci: "0001:AA:00.0", uuids: map[uint64]uint64{0: 0xa}, want: "pci:0001:aa:00.0"},
		"unlisted, by UUID":    {uuids: map[uint64]uint64{0: 0xa}, want: "uuid:GPU-" + uuidOf("a")},
	} {
		environment := map[string]string{"CUDA_VISIBLE_DEVICES": test.visible, "CUDA_DEVICE_ORDER": test.order}
		p := apistest.Start(t, API, apistest.Machine{Hardware: test.hardware, Environment: environment})
		p.Call("cuDeviceGetCount", test.count)
		for device, digit := range test.uuids {
			p.Call("cuDeviceGetUuid_v2", device, digit*everyDigit, digit*everyDigit)
		}
		p.Text = test.pci
		p.Call("cuDeviceGetPCIBusId", 0)
		p.Call("cuCtxCreate_v4", contextA, 0)
		p.Call("cuMemAlloc_v2", 0x100, 1)
		expect.Equal(t, name, p.Held(), held{test.want: 1})
	}
}

func TestUUIDKeepsItsByteOrder(t *testing.T) {
	expect.Equal(t, "UUID", formatUUID(0x0706050403020100, 0x0f0e0d0c0b0a0908), "00010203-0405-0607-0809-0a0b0c0d0e0f")
}
