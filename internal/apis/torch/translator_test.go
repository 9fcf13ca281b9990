package torch

import (
	"testing"

	"github.com/gpumemtop/gpumemtop/events"
	"github.com/gpumemtop/gpumemtop/internal/apis"
)

// numbering answers for the runtimes: by API, the devices in their order.
type numbering map[string][]events.DeviceID

func (n numbering) Ordinal(api string, index int) events.DeviceID {
	if index >= len(n[api]) {
		return 0
	}
	return n[api][index]
}

func (numbering) Failures(uint32) uint64 { return 0 }
func (numbering) Grants(uint32) uint64   { return 0 }

func (numbering) LastStorage(uint32) (events.Kind, events.DeviceID) { return events.KindNone, 0 }

// levels returns the bytes in use on each device that one report of a block gives a level for.
func levels(translator apis.Translator, device, inUse, size uint64) map[events.DeviceID]uint64 {
	hook, told := usageHook(usageUnsigned), map[events.DeviceID]uint64{}
	var out apis.Emitter
	translator.Translate(&apis.Call{Hook: &hook, Values: []uint64{device, inUse, 1 << 30, size, 0x1000}}, &out)
	for _, event := range out.Events {
		if event.Op == events.OpPoolLevel {
			told[event.Device] = event.Size
		}
	}
	return told
}

func TestEachBuildFindsItsRuntimesDevice(t *testing.T) {
	const second, garbage = 1 << 8, 0xdead << 16
	for what, c := range map[string]struct {
		deviceType uint64
		api        string
	}{"CUDA": {1, "cuda"}, "ROCm as CUDA": {1, "hsa"}, "HIP": {6, "hsa"}, "XPU": {12, "levelzero"}} {
		got := levels(newTranslator(nil, numbering{c.api: {4, 9}}), garbage|second|c.deviceType, 512, 512)
		if len(got) != 1 || got[9] != 512 {
			t.Errorf("%s: got %v", what, got)
		}
	}
}

func TestUnknownDevicesAddUpUntilTheyAreKnown(t *testing.T) {
	const first, second = deviceCUDA, 1<<8 | deviceCUDA
	devices := numbering{}
	translator := newTranslator(nil, devices)
	levels(translator, first, 1000, 10)
	if got := levels(translator, second, 200, 10); got[0] != 1200 {
		t.Errorf("while both are unknown: got %v", got)
	}
	devices["cuda"] = []events.DeviceID{4, 9}
	if got := levels(translator, first, 1010, 10); got[0] != 200 || got[4] != 1010 {
		t.Errorf("once the first is known: got %v", got)
	}
}
